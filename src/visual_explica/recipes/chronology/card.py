"""A chronology release's card, and the tables that a paper can take from it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from visual_explica.core.printed_tables import Cell, PrintedTable
from visual_explica.core.templates import templates
from visual_explica.recipes.chronology.audit import (
    QUESTIONS,
    audit_options,
    audit_tasks,
    check_sources,
    probe_embeddings,
)
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.reasons import MEANINGS
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.tables import LAYOUT
from visual_explica.release.audit import MIN_GROUPS, audit_table
from visual_explica.release.content import Card, front_matter
from visual_explica.release.probes import MIN_FROM_SOURCE, MIN_PROBED, checks_table, most_telling
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering
from visual_explica.study.findings import Findings

if TYPE_CHECKING:
    from visual_explica.recipes.chronology.steps.releasing import ReadyItems

_TAGS = ("temporal-reasoning", "benchmark")
_ASKS = {
    Kind.ERA: "Which of its options the picture is from",
    Kind.SORT: "The positions from oldest to newest: four pictures of one category, or five of several",
    Kind.EARLIER: "Which of two is earlier, in four rows: color, earlier_gray, later_gray and both_gray",
    Kind.YEAR: "The picture's year",
    Kind.EVENT: "Which of four pictures is from the year of its event",
}


def write_card(ready: "ReadyItems", version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> Card:
    rows, status, release = ready.rows, ready.status, ready.config.release
    held, study = [table for table in LAYOUT.tables if rows[table.label]], ready.findings if version else Findings()
    events = [row for table in held if table.name == Kind.EVENT for row in rows[table.label]]
    findings = audit_tasks(rows, images, renderings) if version else {}
    audited = [
        (f"{task}: {QUESTIONS[task]}, from {clue}", each) for task in findings for clue, each in findings[task].items()
    ]
    tables = [_tasks(status), _eras(ready), _funnel(status, images), audit_table(audited)]
    tables += [status.review.table()] * bool(status.review.annotators)
    sources = []
    if version and (evidence := ready.evidence):
        probes = probe_embeddings(rows, evidence.pictures([image["image_id"] for image in images]))
        sources = most_telling(check_sources(rows, {image["image_id"]: evidence.sources(image) for image in images}))
        tables += [
            checks_table("probes", "Linear probes: balanced accuracy, with 95% intervals over n items.", probes),
            checks_table(
                "sources", "The sources that go most with an answer: shares, with 95% intervals over n items.", sources
            ),
        ]
    tables, study_tables = [table for table in tables if table.rows], study.tables()
    text = (
        templates("visual_explica.recipes.chronology", "visual_explica.release")
        .get_template("README.md")
        .render(
            front_matter=front_matter(release.name, release.license, _TAGS, held),
            release=release,
            version=version,
            status=status,
            config=ready.config,
            images=images,
            unchecked=ready.unchecked,
            models=ready.models,
            licenses=sorted(Counter(image["license"] for image in images).items()),
            event_licenses=sorted(Counter(row["event_license"] or "not stated" for row in events).items()),
            tables={table.name: table for table in tables},
            findings=findings,
            options_finding=audit_options(rows[Kind.ERA]) if version else None,
            sources=sources,
            study=study,
            study_tables=study_tables,
            least={"audit": MIN_GROUPS, "probes": MIN_PROBED, "sources": MIN_FROM_SOURCE},
        )
    )
    return Card(text, [*tables, *study_tables])


def _tasks(status: ChronologyStatus) -> PrintedTable:
    counts = {kind: [status.items.get(kind, 0), status.train_items.get(kind, 0)] for kind in Kind}
    rows: list[list[Cell]] = [[kind.value, _ASKS[kind], *each] for kind, each in counts.items() if any(each)]
    return PrintedTable("tasks", "Items by task.", ["Config", "Asks", "Test items", "Train items"], rows)


def _eras(ready: "ReadyItems") -> PrintedTable:
    counts = Counter((row["category"], row["answer"]) for row in ready.rows[Kind.ERA])
    eras = {name: span for name, span in ready.sample.eras.spans.items() if any(name == era for _, era in counts)}
    rows: list[list[Cell]] = [[each, *(counts[each, era] for era in eras)] for each in sorted({c for c, _ in counts})]
    header = ["Category", *(f"{name} ({span})" for name, span in eras.items())]
    return PrintedTable("labels", "The era items of the test split.", header, rows)


def _funnel(status: ChronologyStatus, images: Sequence[Row]) -> PrintedTable:
    def by_reason(stage: str, counts: Mapping[Any, int]) -> Iterator[list[Cell]]:
        meant = {reason: f" ({MEANINGS[reason]})" if reason in MEANINGS else "" for reason in counts}
        return ([f"{stage}: {reason}{meant[reason]}", count] for reason, count in sorted(counts.items()) if count)

    rows: list[list[Cell]] = [
        ["Pictures listed in the corpora", status.corpus.rows],
        *by_reason("Dropped", status.corpus.dropped),
        *by_reason("Excluded", status.exclusions),
        *by_reason("Left out", {"pending": status.pictures.pending}),
        ["Kept", status.pictures.kept],
        ["In an item, and so released", len(images)],
        ["Of those, monochrome", sum(image["monochrome"] for image in images)],
        *by_reason("Events", status.events),
        ["Test items", sum(status.items.values())],
    ]
    return PrintedTable("funnel", "From pictures to items.", ["Stage", "Count"], rows)
