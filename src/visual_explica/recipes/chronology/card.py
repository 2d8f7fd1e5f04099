"""A chronology release's card, and the tables that a paper can take from it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from visual_explica.core.printed_tables import Cell, PrintedTable
from visual_explica.recipes.chronology.audit import (
    QUESTIONS,
    audit_options,
    audit_tasks,
    check_sources,
    probe_embeddings,
)
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.ready_items import ReadyItems
from visual_explica.recipes.chronology.reasons import MEANINGS
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.tables import LAYOUT
from visual_explica.recipes.shared.card import funnel_rows, render_card
from visual_explica.release.audit import Finding, audit_table
from visual_explica.release.content import Card, front_matter
from visual_explica.release.licensing import header_license, limits_beyond
from visual_explica.release.probes import most_telling, probes_table, sources_table
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering

_TAGS = ("temporal-reasoning", "benchmark")
_ASKS = {
    Kind.ERA: "Which of its options the picture is from",
    Kind.SORT: "The positions from oldest to newest: four pictures of one category, or five of several",
    Kind.EARLIER: "Which of two is earlier, in four rows: color, earlier_gray, later_gray and both_gray",
    Kind.YEAR: "The picture's year",
    Kind.EVENT: "Which of four pictures is from the year of its event",
}


def write_card(ready: ReadyItems, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> Card:
    """Returns the card. Without a `version`, it leaves out the checks, which are slow."""
    rows = ready.rows
    status = ready.status
    release = ready.config.release
    findings = audit_tasks(rows, images, renderings) if version else {}
    tables = [_tasks(status), _eras(ready), _funnel(status, images), _audit(findings), status.review.table()]

    sources = []
    if version:
        picture_vectors = ready.evidence.pictures([image["image_id"] for image in images])
        picture_sources = {image["image_id"]: ready.evidence.sources(image) for image in images}
        probes = probe_embeddings(rows, picture_vectors)
        sources = most_telling(check_sources(rows, picture_sources))
        tables += [
            probes_table("Linear probes: balanced accuracy, with 95% intervals over n items.", probes),
            sources_table("The sources that go most with an answer: shares, with 95% intervals over n items.", sources),
        ]

    data_tables = [table for table in LAYOUT.tables if rows[table.label]]
    events = [row for table in data_tables if table.name == Kind.EVENT for row in rows[table.label]]
    return render_card(
        "visual_explica.recipes.chronology",
        version=version,
        images=images,
        tables=tables,
        study=ready.findings,
        front_matter=front_matter(release.name, header_license(release.license, images), _TAGS, data_tables),
        license_limits=limits_beyond(release.license, images),
        release=release,
        status=status,
        config=ready.config,
        unchecked=ready.unchecked,
        models=ready.models,
        event_licenses=sorted(Counter(row["event_license"] or "not stated" for row in events).items()),
        findings=findings,
        options_finding=audit_options(rows[Kind.ERA]) if version else None,
        sources=sources,
    )


def _audit(findings: Mapping[Kind, Mapping[str, Finding]]) -> PrintedTable:
    named = []
    for task, by_clue in findings.items():
        named += [(f"{task}: {QUESTIONS[task]}, from {clue}", finding) for clue, finding in by_clue.items()]
    return audit_table(named)


def _tasks(status: ChronologyStatus) -> PrintedTable:
    rows: list[list[Cell]] = []
    for kind in Kind:
        counts = [status.items.get(kind, 0), status.train_items.get(kind, 0)]
        if any(counts):
            rows.append([kind.value, _ASKS[kind], *counts])
    return PrintedTable("tasks", "Items by task.", ["Config", "Asks", "Test items", "Train items"], rows)


def _eras(ready: ReadyItems) -> PrintedTable:
    counts = Counter((row["category"], row["answer"]) for row in ready.rows[Kind.ERA])
    categories = sorted({category for category, _ in counts})
    asked = {era for _, era in counts}
    eras = {name: span for name, span in ready.sample.eras.spans.items() if name in asked}
    rows: list[list[Cell]] = [[category, *(counts[category, era] for era in eras)] for category in categories]
    header = ["Category", *(f"{name} ({span})" for name, span in eras.items())]
    return PrintedTable("labels", "The era items of the test split.", header, rows)


def _funnel(status: ChronologyStatus, images: Sequence[Row]) -> PrintedTable:
    rows: list[list[Cell]] = [
        ["Pictures listed in the corpora", status.corpus.rows],
        *funnel_rows("Dropped", status.corpus.dropped, MEANINGS),
        *funnel_rows("Excluded", status.exclusions, MEANINGS),
        *funnel_rows("Left out", {"pending": status.pictures.pending}, MEANINGS),
        ["Kept", status.pictures.kept],
        ["In an item, and so released", len(images)],
        ["Of those, monochrome", sum(image["monochrome"] for image in images)],
        *funnel_rows("Events", status.events, MEANINGS),
        ["Test items", sum(status.items.values())],
    ]
    return PrintedTable("funnel", "From pictures to items.", ["Stage", "Count"], rows)
