"""The frame that every recipe's card has."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from visual_explica.core.printed_tables import Cell, PrintedTable, latex_text
from visual_explica.core.settings import RecipeConfig
from visual_explica.core.templates import templates, unescape_markdown
from visual_explica.release.allowlist import non_default_settings
from visual_explica.release.audit import MIN_GROUPS
from visual_explica.release.content import Card
from visual_explica.release.probes import MIN_FROM_SOURCE, MIN_PROBED
from visual_explica.release.tables import Row
from visual_explica.study.findings import Findings


def render_card(
    package: str,
    *,
    version: str,
    images: Sequence[Row],
    tables: Sequence[PrintedTable],
    study: Findings,
    config: RecipeConfig,
    **context: object,
) -> Card:
    """Fills in the package's README.md. Tables without rows are left out.

    A card without a `version` only serves to tell releases apart, and leaves out the study, the settings and the year.
    """
    filled_tables = [table for table in tables if table.rows]
    shown_study = study if version else Findings()
    changed = non_default_settings(config) if version else {}
    study_tables = shown_study.tables()
    warnings = []

    def warning(headline: str, more: str = "") -> str:
        """Notes a warning for the build to repeat, and returns its Markdown. Both its parts are Markdown."""
        warnings.append(unescape_markdown(headline + more))
        return f"> **Warning: {headline}**{more}"

    template = templates(package, "visual_explica.release").get_template("README.md")
    text = template.render(
        version=version,
        images=images,
        licenses=sorted(Counter(image["license"] for image in images).items()),
        tables={table.name: table for table in filled_tables},
        config=config,
        changed={key: json.dumps(value, ensure_ascii=False) for key, value in changed.items()},
        year=datetime.now(UTC).year if version else "",
        bibtex=latex_text,
        warning=warning,
        study=shown_study,
        study_tables=study_tables,
        least={"audit": MIN_GROUPS, "probes": MIN_PROBED, "sources": MIN_FROM_SOURCE},
        **context,
    )
    return Card(text, [*filled_tables, *study_tables], warnings)


def funnel_rows(stage: str, counts: Mapping[Any, int], meanings: Mapping[Any, str] | None = None) -> list[list[Cell]]:
    """Returns a row of the funnel for each reason that has a count, with its meaning where one is given."""
    rows: list[list[Cell]] = []
    for reason, count in sorted(counts.items()):
        meaning = f" ({meanings[reason]})" if meanings and reason in meanings else ""
        if count:
            rows.append([f"{stage}: {reason}{meaning}", count])
    return rows
