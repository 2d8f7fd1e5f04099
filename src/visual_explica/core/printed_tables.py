"""Tables for people to read and papers to quote, as Markdown, CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from visual_explica.core.templates import escape_markdown

NO_INTERVALS = "No interval is given here, since too few independent items vary."
DRAFT = "On a draft release, whose pictures no person has checked in full."

_FORMULA = re.compile(r"\s*[=+@-]")
# The apostrophe that `spreadsheet_text` puts before such a cell.
FORMULA_GUARD = re.compile(rf"^'(?={_FORMULA.pattern})")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_PARTS = ("low", "high", "n")
# Rows of three lines that fit on a page, with a caption.
_ROWS_PER_PAGE = 14
# A longer text is wrapped, since the whole table would otherwise shrink to make room for it.
_LONGEST_LINE = 32


class Figure(BaseModel):
    """A statistic of `n` things, with its interval if they can support one. None where it is not defined."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None

    @property
    def point(self) -> str:
        return "not defined" if self.value is None else _rounded(self.value)

    @property
    def interval(self) -> str:
        return "" if self.low is None or self.high is None else f"{_rounded(self.low)} to {_rounded(self.high)}"

    def __str__(self) -> str:
        notes = ", ".join(filter(None, (self.interval, f"n={self.n:,}" if self.n else "")))
        return f"{self.point} ({notes})" if notes else self.point


Cell = str | int | float | Figure | None


@dataclass(frozen=True)
class PrintedTable:
    """`name` is that of its files. `header` has the CSV's names, and `titles` any other words that readers see."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    titles: Sequence[str] = ()
    is_of_draft: bool = False

    @property
    def headings(self) -> Sequence[str]:
        return self.titles or self.header

    @property
    def printed_caption(self) -> str:
        """Returns the caption, which must not promise intervals that the table lacks."""
        figures = [cell for row in self.rows for cell in row if isinstance(cell, Figure)]
        lacks_intervals = figures and not any(figure.interval for figure in figures)
        return f"{self.caption} {NO_INTERVALS}" if lacks_intervals and "95%" in self.caption else self.caption

    def of_draft(self) -> "PrintedTable":
        """Returns the table of a draft release, which says so in any form. A CSV has no caption, and gets a column."""
        return replace(self, caption=f"{DRAFT} {self.caption}", is_of_draft=True)

    def holds(self, other: "PrintedTable") -> bool:
        """Says whether each row of the other table stands in this one too, perhaps with further columns."""
        own_rows = [dict(zip(self.header, row, strict=True)) for row in self.rows]
        return all(
            any(all(own.get(name) == cell for name, cell in zip(other.header, row, strict=True)) for own in own_rows)
            for row in other.rows
        )

    def files(self) -> dict[str, str]:
        return {f"tables/{self.name}.csv": self.csv(), f"tables/{self.name}.tex": self.latex()}

    def markdown(self) -> str:
        rules = ["---:" if is_numeric else "---" for is_numeric in self._numeric()]
        rows = ([escape_markdown(cell_text(cell)) for cell in row] for row in (self.headings, *self.rows))
        header, *lines = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([header, f"| {' | '.join(rules)} |", *lines]).replace(r"\_", "_")

    def csv(self) -> str:
        """A figure's interval and size get columns of their own."""
        wide = [any(isinstance(row[at], Figure) for row in self.rows) for at in range(len(self.header))]

        def spread(cell: Cell, is_wide: bool) -> list[object]:
            if isinstance(cell, Figure):
                return [getattr(cell, part) for part in ("value", *_PARTS)]
            return [cell, *(None for _ in _PARTS if is_wide)]

        header = [
            each for name, is_wide in zip(self.header, wide, strict=True)
            for each in (name, *(f"{name} {part}" for part in _PARTS if is_wide))
        ]  # fmt: skip
        rows = ([each for pair in zip(row, wide, strict=True) for each in spread(*pair)] for row in self.rows)
        if self.is_of_draft:
            return spreadsheet_text([[*header, "release"], *([*row, "draft"] for row in rows)])
        return spreadsheet_text([header, *rows])

    def latex(self) -> str:
        """It needs the packages booktabs and graphicx. It shrinks to the page's width, and goes on over pages."""
        # The braces keep a row that starts with a bracket or a star from being read as part of the line break above.
        header, *rows = (f"{{}}{' & '.join(map(_latex_cell, row))} \\\\" for row in (self.headings, *self.rows))
        columns = "".join("r" if is_numeric else "l" for is_numeric in self._numeric())
        lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
        continued = f"{DRAFT} Continued." if self.is_of_draft else "Continued."
        for start in range(0, len(rows) or 1, _ROWS_PER_PAGE):
            caption = rf"\caption{{{latex_text(self.printed_caption)}}}\label{{tab:{self.name}}}"
            lines += [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\addtocounter{{table}}{{-1}}\caption[]{{{continued}}}" if start else caption,
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", header, r"\midrule", *rows[start : start + _ROWS_PER_PAGE], r"\bottomrule"),
                r"\end{tabular}}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def _numeric(self) -> list[bool]:
        return [not any(row[at] and isinstance(row[at], str) for row in self.rows) for at in range(len(self.header))]


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float) and 0 < cell < 0.01:  # A p, most likely.
        return "under 0.001" if cell < 0.001 else f"{cell:.3f}"
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else _rounded(cell)
    return "" if cell is None else str(cell)


def spreadsheet_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which an apostrophe comes before any text that a spreadsheet would run as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

    csv.writer(text := io.StringIO()).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def _rounded(value: float) -> str:
    return f"{value:z.2f}" if abs(value) < 10 else f"{value:,.1f}"


def _latex_cell(cell: Cell) -> str:
    """A figure's interval and size go under it."""
    if isinstance(cell, str) and len(cell) > _LONGEST_LINE:
        return rf"\parbox[t]{{4cm}}{{\raggedright {latex_text(cell)}\strut}}"
    if not isinstance(cell, Figure) or cell.value is None:
        return latex_text(cell_text(cell))
    notes = [latex_text(cell.interval), f"$n$={cell.n}" if cell.n else ""]
    lines = [latex_text(cell.point), *(rf"{{\footnotesize {note}}}" for note in notes if note)]
    stacked = r"\\[-2pt]".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def latex_text(text: str) -> str:
    """Letters that plain LaTeX has no font for are given by their code points."""
    from pylatexenc.latexencode import unicode_to_latex

    plain = re.sub(r"[^ -~]", _typesettable, " ".join(text.split()))
    plain = re.sub(r'(?<!\S)"(?=\S)', "\u201c", plain)
    return re.sub(r"(?<![\w-])-(?=[0-9])", "$-$", unicode_to_latex(plain)).replace("|", r"\textbar{}")


def _typesettable(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(_LATIN, found[0]) else f"(U+{ord(found[0]):04X})"


# The accented letters and punctuation that LaTeX sets with no package.
_LATIN = r"(?![ÐðÞþ])[À-ÿĆćČčĎĚěŁłŃńŇňŐőŒœŘřŚśŞşŠšŮůŰűŹźŻżŽžĞğİ\u0131\u2013\u2014\u2018\u2019\u201c\u201d]"
