"""What the interface returns. Each record prints as its command does, and shows as a table in a notebook."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from visual_explica.core.files import shown
from visual_explica.core.printable import printable
from visual_explica.core.printed_tables import DRAFT
from visual_explica.evaluation import scores as evaluation
from visual_explica.workspace.status import FunnelStage, funnel_lines

if TYPE_CHECKING:
    import pandas


class _Printed:
    """A record that is shown as lines of text."""

    def _lines(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _repr_html_(self) -> str:
        return _html_text(self._lines())


@dataclass(frozen=True, repr=False)
class BuildStatus(_Printed):
    """Where a build stands.

    Attributes:
        workspace: The workspace's folder.
        release_path: The latest release's folder, or None if there is none yet.
        report_path: The lead's report, or None before the first build.
        funnel: Each stage's name, its total, and the parts that add up to that.
        next_steps: Lines of advice. Those that are indented are commands.
        details: All counts and cases, as `status --json` gives them.
    """

    workspace: Path
    release_path: Path | None
    report_path: Path | None
    funnel: Sequence[FunnelStage]
    next_steps: Sequence[str]
    details: dict[str, Any]

    def _lines(self) -> list[str]:
        return [*funnel_lines(self.funnel), *self._advice()]

    def _advice(self) -> list[str]:
        report = ["", f"The report is {shown(self.report_path)}"] if self.report_path else []
        return [*report, *self.next_steps]

    def _repr_html_(self) -> str:
        rows = [(stage, f"{total:,}", parts) for stage, total, parts in self.funnel]
        return _html_table(("Stage", "Count", "Of which"), rows) + _html_text(self._advice())


class Scores(evaluation.Scores):
    """A model's or people's scores on one task, with the fields that `score --json` gives.

    `figures["accuracy"]` has a `value`, the `low` and `high` ends of its 95% interval, and its `n`. `report_path` is
    the report that the scores were added to, if any, and `overall` has that report's lines on overall scores.
    """

    report_path: Path | None = Field(default=None, exclude=True)
    overall: list[str] = Field(default=[], exclude=True)

    def __repr__(self) -> str:
        lines = [*self._heading(), *(f"    {name:<37} {value}" for name, value in self._rows())]
        return "\n".join(map(printable, lines))

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return _html_text([self.model, *self._heading()]) + _html_table(("Figure", "Value"), self._rows())

    def _heading(self) -> list[str]:
        title = self.task if self.prompt in (None, "default") else f"{self.task}, prompt {self.prompt}"
        lines = [
            f"{title}: {self.answered:,} answered, {self.out_of_format:,} out of format; "
            f"{self.truncated:,} truncated, {self.blocked:,} blocked, {self.failed:,} failed"
        ]
        if self.draft:
            lines.append(f"    {DRAFT}")
        if not self.complete:
            lines.append(f"    Incomplete: these figures cover {self.items:,} of {self.total:,} items.")
        return lines

    def _rows(self) -> list[tuple[str, str]]:
        rows = [(name, str(figure)) for name, figure in self.figures.items() if not self.is_repeat(name)]
        rows += [(f"{name} baseline", f"{baseline:.2f}") for name, baseline in self.baselines.items()]
        rows += [(f"{name} by chance", f"{level:.2f}") for name, level in self.chance_levels.items()]
        rows += [(f"{name} by majority", f"{level:.2f}") for name, level in self.majority_levels.items()]
        rows += [(name, str(count)) for name, count in self.counts.items()]
        return rows


@dataclass(frozen=True, repr=False)
class Results(_Printed):
    """A release's results, as they have just been written.

    Attributes:
        folder: Where the report, the tables, the figures and answers.csv are.
        scores: After `evaluate`, the scores of its own runs. After `results`, those of every run and baseline.
        overall: A line for each model's overall score, if the recipe has one.
        controls: A line for each model, task and control, with the difference that it makes and what that means.
        faults: A line for each fault that the answers and the controls show in a model.
    """

    folder: Path
    scores: Sequence[Scores]
    overall: Sequence[str]
    controls: Sequence[str] = ()
    faults: Sequence[str] = ()

    @property
    def report_path(self) -> Path:
        """The report, which opens in a browser."""
        return self.folder / "report.html"

    @cached_property
    def answers(self) -> "pandas.DataFrame":
        """Every model's and rater's answer to every item, as answers.csv has them."""
        from visual_explica.evaluation.results.answers_csv import read_answers

        return read_answers(self.folder)

    def _lines(self) -> list[str]:
        lines = []
        for title, found in (("Controls:", self.controls), ("Faults found:", self.faults)):
            if found:
                lines += [title, *(f"    {line}" for line in found), ""]
        return lines + report_lines(self.report_path, self.overall)

    def _repr_html_(self) -> str:
        rows = []
        for scores in self.scores:
            # A task's first figure is its headline.
            for name, figure in list(scores.figures.items())[:1]:
                rows.append((scores.model, scores.task, name, str(figure)))
        draft = [DRAFT] if any(scores.draft for scores in self.scores) else []
        return _html_table(("Model", "Task", "Figure", "Value"), rows) + _html_text([*draft, *self._lines()])


@dataclass(frozen=True, repr=False)
class Submission(_Printed):
    """A model's answers to an edition with hidden answers.

    Attributes:
        scores: Its scores on the few questions whose answers are published.
        files: What to send to the publisher, by task.
        unanswered: How many hidden questions of those tasks were not asked, or failed.
    """

    scores: Sequence[Scores]
    files: Mapping[str, Path]
    unanswered: int

    def _lines(self) -> list[str]:
        lines = ["Those scores are on the few questions whose answers are published."] if self.scores else []
        lines += ["To have the others scored, send the publisher your model's name, and:"]
        lines += [f"    {shown(path)}" for path in self.files.values()]
        if self.unanswered:
            lines.append(f"Hidden questions with no reply yet: {self.unanswered:,}. Run this again to ask them.")
        return lines


@dataclass(frozen=True, repr=False)
class Estimate(_Printed):
    """What an evaluation would send.

    Attributes:
        requests: The number of requests that have no stored reply.
        stored: The number of requests that have one, and would not be sent again.
        tokens: Roughly how many tokens the new requests hold.
        description: The counts for each task, and one question as it would be asked.
    """

    requests: int
    stored: int
    tokens: int
    description: Sequence[str]

    def _lines(self) -> list[str]:
        return list(self.description)


@dataclass(frozen=True, repr=False)
class Verification(_Printed):
    """A release that has passed every check."""

    release_path: Path
    version: str

    def _lines(self) -> list[str]:
        return [f"{self.release_path} is whole and consistent."]


@dataclass(frozen=True, repr=False)
class Publication(_Printed):
    """A release at its `address`. `files` are those that were sent, or would be, and are none if it was there.

    `notes` name a draft, the limits that the pictures' licenses set, missing authors, and the columns and names that
    go out.
    """

    address: str
    files: Sequence[str]
    dry_run: bool
    notes: Sequence[str] = ()
    hides_answers: bool = False

    def _lines(self) -> list[str]:
        if not self.files:
            return [f"{self.address} has this release already."]
        if self.dry_run:
            return [f"Would send to {self.address}:", *(f"    {name}" for name in self.files), *self.notes]
        if self.hides_answers:
            return [
                *self.notes,
                f"Published {len(self.files)} files to {self.address}. README.md says how to take part.",
            ]
        published = f"Published {len(self.files)} files. Load them with:"
        return [*self.notes, published, f"    visual_explica.load({self.address!r})"]


def report_lines(report: Path, overall: Sequence[str]) -> list[str]:
    """Returns the overall scores, and the lines that say where a report is."""
    return [*overall, f"The report is {shown(report)}", "Beside it are tables/, figures/ and answers.csv."]


def _html_text(lines: Iterable[str]) -> str:
    text = html.escape("\n".join(lines).strip("\n"))
    return f'<pre style="white-space: pre-wrap">{text}</pre>'


def _html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in cells) + "</tr>"
        )

    body = "".join(row("td", cells) for cells in rows)
    # The classes keep a notebook from typesetting text between two dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore">{row("th", header)}{body}</table>'
