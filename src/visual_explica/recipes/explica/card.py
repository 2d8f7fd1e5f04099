"""An explica release's card, and the tables that a paper can take from it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from visual_explica.core.printed_tables import Cell, PrintedTable
from visual_explica.core.templates import templates
from visual_explica.recipes.explica.checks import check_matching, check_sources, probe_embeddings
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.explica.tables import ITEMS, LAYOUT
from visual_explica.release.audit import MIN_GROUPS, audit_shortcuts, audit_table, surface_features
from visual_explica.release.content import Card, front_matter
from visual_explica.release.probes import MIN_FROM_SOURCE, MIN_PROBED, checks_table, most_telling
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering
from visual_explica.study.findings import Findings

if TYPE_CHECKING:
    from visual_explica.recipes.explica.steps.releasing import ReadyPairs

_AUDITED = ("relation", "connective", "earlier")
_TAGS = ("causal-reasoning", "temporal-reasoning", "benchmark")


def write_card(ready: "ReadyPairs", version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> Card:
    items, study = ready.items, ready.findings if version else Findings()
    tables = [
        _labels(items, images),
        _funnel(ready, images),
        *[ready.status.review.table()] * bool(ready.status.review.annotators),
    ]
    findings, matching, probes, sources = [], None, [], []
    if version:
        features = {row["image_id"]: surface_features(row, renderings[row["image_id"]]) for row in images}
        findings = audit_shortcuts(ITEMS, items, _AUDITED, features)
        tables += [audit_table([(each.target, each) for each in findings]), _sent_back(ready)]
    if version and (evidence := ready.evidence):
        pictures = evidence.pictures([image["image_id"] for image in images])
        sentences = dict(zip(ready.queries, evidence.texts(list(ready.queries.values())), strict=True))
        matching, probes = check_matching(items, pictures, sentences), probe_embeddings(items, pictures)
        sources = most_telling(check_sources(items, {image["image_id"]: evidence.sources(image) for image in images}))
        matches: list[Cell] = ["A picture fits its own sentence better than its partner's", matching.figure, 0.5]
        tables += [
            PrintedTable(
                "matching",
                "By the encoder, with a 95% interval over n pictures.",
                ["Check", "Share", "By chance"],
                [matches],
            ),
            checks_table("probes", "Linear probes: balanced accuracy, with 95% intervals over n pairs.", probes),
            checks_table(
                "sources", "The sources that go most with a label: shares, with 95% intervals over n pairs.", sources
            ),
        ]
    tables, study_tables = [table for table in tables if table.rows], study.tables()
    text = (
        templates("visual_explica.recipes.explica", "visual_explica.release")
        .get_template("README.md")
        .render(
            front_matter=front_matter(ready.config.release.name, ready.license, _TAGS, LAYOUT.tables),
            release=ready.config.release,
            config=ready.config,
            version=version,
            status=ready.status,
            is_explica=ready.is_explica,
            license=ready.license,
            pairs=ready.pairs,
            choices=ready.choices.values(),
            items=items,
            extra_columns=ready.extra_columns,
            images=images,
            models=ready.models,
            origins=Counter(image["origin"] for image in images),
            selected_by=Counter(image["selected_by"] for image in images),
            licenses=sorted(Counter(image["license"] for image in images).items()),
            with_partner=ready.with_partner,
            tables={table.name: table for table in tables},
            findings=findings,
            matching=matching,
            probes=probes,
            sources=sources,
            study=study,
            study_tables=study_tables,
            least={"audit": MIN_GROUPS, "probes": MIN_PROBED, "sources": MIN_FROM_SOURCE},
        )
    )
    return Card(text, [*tables, *study_tables])


def _labels(items: Sequence[Row], images: Sequence[Row]) -> PrintedTable:
    origin = {image["image_id"]: image["origin"] for image in images}
    origins = sorted(set(origin.values()))

    def counts(rows: Sequence[Row]) -> list[int]:
        shown = Counter(origin[row[f"image_{side}_id"]] for row in rows for side in "ab")
        return [len(rows), *(shown[each] for each in origins)]

    rows: list[list[Cell]] = [
        [
            each.value,
            each.relation,
            each.direction,
            each.earlier,
            *counts([r for r in items if r["connective"] == each]),
        ]
        for each in Connective
    ]
    header = [
        "Connective",
        "Relation",
        "Direction",
        "Earlier event",
        "Items",
        *(f"Pictures: {each}" for each in origins),
    ]
    caption = "Items by label, and the origin of their two pictures."
    return PrintedTable("labels", caption, header, [*rows, ["all", "", "", "", *counts(items)]])


def _sent_back(ready: "ReadyPairs") -> PrintedTable:
    rows: list[list[Cell]] = [[str(pair_id), reason] for pair_id, reason in ready.sent_back.items()]
    return PrintedTable("sent-back", "The pairs that went back, and why.", ["Pair", "With the old pictures"], rows)


def _funnel(ready: "ReadyPairs", images: Sequence[Row]) -> PrintedTable:
    def by_reason(stage: str, counts: Mapping[Any, int]) -> Iterator[list[Cell]]:
        return ([f"{stage}: {reason}", count] for reason, count in sorted(counts.items()) if count)

    status, corpus = ready.status, ready.status.corpus
    rows: list[list[Cell]] = [
        ["Pairs in the table", status.pairs.total + sum(status.not_selected.values())],
        *by_reason("Pairs not selected", status.not_selected),
        ["Pairs selected", status.pairs.total],
        ["Their distinct sentences", status.sentences.total],
        ["Pictures listed in the corpora", corpus.rows],
        *by_reason("Pictures dropped", corpus.dropped),
        ["Pictures searched", corpus.indexed],
        ["Sentences that got a picture", status.sentences.settled],
        *by_reason("Pairs excluded", status.exclusions),
        *by_reason("Pairs left out", {"pending": status.pairs.pending}),
        ["Pairs released", len(ready.pairs)],
        ["Sentences released", len(ready.choices)],
        *by_reason("Pictures released", Counter(image["origin"] for image in images)),
        ["Items released", len(ready.items)],
    ]
    return PrintedTable("funnel", "From sentences to items.", ["Stage", "Count"], rows)
