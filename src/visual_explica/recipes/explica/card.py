"""An explica release's card, and the tables that a paper can take from it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from visual_explica.core.printed_tables import Cell, PrintedTable
from visual_explica.evaluation.fit_tasks import unfit_tasks
from visual_explica.recipes.explica.checks import check_matching, check_sources, probe_embeddings
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.explica.picking.automatic import calibrated_threshold
from visual_explica.recipes.explica.ready_pairs import ReadyPairs
from visual_explica.recipes.explica.status import SourceCounts
from visual_explica.recipes.explica.tables import IN_SHORTCUT, ITEMS, LAYOUT
from visual_explica.recipes.explica.tasks import TASKS
from visual_explica.recipes.shared.card import funnel_rows, render_card
from visual_explica.release.audit import audit_shortcuts, audit_table, surface_features
from visual_explica.release.content import Card, front_matter
from visual_explica.release.licensing import header_license, limits_beyond
from visual_explica.release.probes import most_telling, probes_table, sources_table
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering

_AUDITED = ("relation", "connective", "earlier")
_TAGS = ("causal-reasoning", "temporal-reasoning", "benchmark")


def write_card(ready: ReadyPairs, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> Card:
    """Returns the card. Without a `version`, it leaves out the checks, which are slow."""
    items = ready.items
    tables = [_labels(items, images), _funnel(ready, images), ready.status.review.table()]

    groups = len(set(ITEMS.groups(items)))
    unit = "pair" if groups == len(ready.pairs) else "group"
    edits = {image["image_id"] for image in images if image.get("parent_id")}
    findings = []
    if version:
        features = {row["image_id"]: surface_features(row, renderings[row["image_id"]]) for row in images}
        if edits:
            features = {image_id: [*values, image_id in edits] for image_id, values in features.items()}
        findings = audit_shortcuts(ITEMS, items, _AUDITED, features)
        tables.append(audit_table([(finding.target, finding) for finding in findings]))
        tables.append(_sent_back(ready))

    matching = None
    probes = []
    sources = []
    if version and ready.evidence:
        picture_vectors = ready.evidence.pictures([image["image_id"] for image in images])
        sentence_vectors = dict(zip(ready.queries, ready.evidence.texts(list(ready.queries.values())), strict=True))
        picture_sources = {image["image_id"]: ready.evidence.sources(image) for image in images}
        matching = check_matching(items, picture_vectors, sentence_vectors)
        probes = probe_embeddings(items, picture_vectors)
        sources = most_telling(check_sources(items, picture_sources))
        tables += [
            PrintedTable(
                "matching",
                "By the encoder, with a 95% interval over n pictures.",
                ["Check", "Share", "By chance", "Majority baseline"],
                [["A picture fits its own sentence better than its partner's", matching.figure, 0.5, 0.5]],
            ),
            probes_table(f"Linear probes: balanced accuracy, with 95% intervals over n {unit}s.", probes),
            sources_table("The sources that go most with a label: shares, with 95% intervals over n pairs.", sources),
        ]

    inherited = {ready.choices[sentence].picture.image_id for sentence in ready.inherited}
    return render_card(
        "visual_explica.recipes.explica",
        version=version,
        images=images,
        tables=tables,
        study=ready.findings,
        front_matter=front_matter(
            ready.release.name,
            header_license(ready.license, images),
            _TAGS,
            [table for table in LAYOUT.tables if ready.rows[table.label]],
            ready.config.text.language,
        ),
        license_limits=limits_beyond(ready.license, images),
        release=ready.release,
        config=ready.config,
        status=ready.status,
        is_explica=ready.is_explica,
        license=ready.license,
        pairs=ready.pairs,
        choices=ready.choices.values(),
        items=items,
        extra_columns=ready.extra_columns,
        connectives=[connective for connective in Connective if any(row["connective"] == connective for row in items)],
        relations=sorted({row["relation"] for row in items}),
        added_orders=sum(item.is_added for pair in ready.pairs for item in pair.items),
        has_ratings=any(item.ratings for pair in ready.pairs for item in pair.items),
        has_searched=ready.has_searched,
        unfit_tasks=unfit_tasks(TASKS, ready.rows),
        models=ready.models,
        origins=Counter(image["origin"] for image in images),
        selected_by=Counter(image["selected_by"] for image in images),
        parent=ready.parent,
        corrected_pairs=sum(str(pair.pair_id) in ready.corrected for pair in ready.pairs),
        added_pairs=sum(pair.items[0].item_id is None for pair in ready.pairs),
        inherited=[image for image in images if image["image_id"] in inherited],
        new_images=[image for image in images if image["image_id"] not in inherited],
        with_partner=ready.with_partner,
        kept_pairs=ready.kept_pairs,
        overruled=len(ready.overruled),
        overruled_rules=Counter(reason for reasons in ready.overruled.values() for reason in reasons),
        calibrated=calibrated_threshold(ready.config.encoder),
        groups=groups,
        unit=unit,
        sequences=len({pair.sequence for pair in ready.pairs} - {None}),
        frames=sum(choice.picture.is_frame for choice in ready.choices.values()),
        gray_pairs=len({row["pair_id"] for row in items if not row.get(IN_SHORTCUT, True)}),
        edits=len(edits),
        earlier_edits=sum(
            ready.choices[pair.items[0].earlier_sentence].picture.image_id in edits for pair in ready.pairs
        ),
        findings=findings,
        matching=matching,
        probes=probes,
        sources=sources,
    )


def _labels(items: Sequence[Row], images: Sequence[Row]) -> PrintedTable:
    origin_of = {image["image_id"]: image["origin"] for image in images}
    origins = sorted(set(origin_of.values()))

    def counts(some_items: Sequence[Row]) -> list[int]:
        shown = Counter(origin_of[item[f"image_{side}_id"]] for item in some_items for side in "ab")
        return [len(some_items), *(shown[origin] for origin in origins)]

    rows: list[list[Cell]] = []
    for connective in Connective:
        its_items = [item for item in items if item["connective"] == connective]
        labels = [connective.value, connective.relation, connective.direction, connective.earlier]
        if its_items:
            rows.append([*labels, *counts(its_items)])
    rows.append(["all", "", "", "", *counts(items)])
    header = ["Connective", "Relation", "Direction", "Earlier event", "Items"]
    header += [f"Pictures: {origin}" for origin in origins]
    return PrintedTable("labels", "Items by label, and the origin of their two pictures.", header, rows)


def _sent_back(ready: ReadyPairs) -> PrintedTable:
    rows: list[list[Cell]] = [[str(pair_id), reason] for pair_id, reason in ready.sent_back.items()]
    return PrintedTable("sent-back", "The pairs that went back, and why.", ["Pair", "With the old pictures"], rows)


def _source_rows(name: str, source: SourceCounts) -> list[list[Cell]]:
    stages = source.model_dump(exclude={"dropped"})
    return [
        *([f"From {name}: {stage}", count] for stage, count in stages.items()),
        *funnel_rows(f"From {name}, dropped", source.dropped),
    ]


def _funnel(ready: ReadyPairs, images: Sequence[Row]) -> PrintedTable:
    status = ready.status
    rows: list[list[Cell]] = [
        ["Pairs in the table", status.pairs.total + sum(status.not_selected.values())],
        *funnel_rows("Pairs not selected", status.not_selected),
        ["Pairs selected", status.pairs.total],
        ["Their distinct sentences", status.sentences.total],
        ["Pictures listed in the corpora", status.corpus.rows],
        *funnel_rows("Pictures dropped", status.corpus.dropped),
        ["Pictures searched", status.corpus.indexed],
        *(row for name, source in status.sources.items() for row in _source_rows(name, source)),
        ["Sentences that got a picture", status.sentences.settled],
        *funnel_rows("Pairs excluded", status.exclusions),
        *funnel_rows("Pairs left out", {"pending": status.pairs.pending}),
        ["Pairs released", len(ready.pairs)],
        ["Sentences released", len(ready.choices)],
        *funnel_rows("Pictures released", Counter(image["origin"] for image in images)),
        ["Items released", len(ready.items)],
    ]
    return PrintedTable("funnel", "From sentences to items.", ["Stage", "Count"], rows)
