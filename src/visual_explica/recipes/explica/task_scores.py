"""How the answers to the tasks are scored, and how the report groups and defines the figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from visual_explica.core.resampling import Mask, Resampler, Statistic, Values, by_groups
from visual_explica.evaluation.scores import Choices, Measures
from visual_explica.evaluation.tasks import Answered, ReportSection, Scale
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.explica.tables import CONDITIONS, ITEMS
from visual_explica.release.tables import Row

NamedStatistics = Iterator[tuple[str, Statistic]]

CONNECTIVES = tuple(connective.value for connective in Connective)
RELATIONS = ("causal", "temporal")

INTERVALS_NOTE = (
    "Intervals are 95%, from resampling pairs. Gaps, and accuracy on direction and shortcut, use the pairs whose two "
    "orders agree on the earlier event, unless a figure says otherwise."
)
_ANY_CONNECTIVE = f"({'|'.join(CONNECTIVES)})"
_ALL_ITEMS_NOTE = " Contradictory pairs are those whose two orders disagree on the earlier event."
REPORT_SECTIONS = (
    ReportSection(
        "relations",
        "Accuracy by relation",
        Scale.SHARE,
        {"accuracy_(causal|temporal)": "Accuracy on the items that have this relation."},
        {"accuracy_(.*)": r"\1 items"},
    ),
    ReportSection(
        "connectives",
        "Accuracy by connective",
        Scale.SHARE,
        {f"accuracy_{_ANY_CONNECTIVE}": "Accuracy on the items that have this connective."},
        {"accuracy_(.*)": r"Items with \1"},
    ),
    ReportSection(
        "f1",
        "F1 by connective",
        Scale.SHARE,
        {f"f1_{_ANY_CONNECTIVE}": "The harmonic mean of precision and recall. Its n is where it was right or given."},
        {"f1_(.*)": r"F1 for \1"},
    ),
    ReportSection(
        "iconicity",
        "Iconicity",
        Scale.GAP,
        {
            "iconicity_gap.*": (
                f"Accuracy with the events shown in their order, minus that with them reversed.{_ALL_ITEMS_NOTE} "
                "Favoring the first position gives such a gap too, and only the control ask_later tells why."
            )
        },
        {"iconicity_gap_all_items": "iconicity gap, with contradictory pairs"},
    ),
    ReportSection(
        "conditions",
        "Accuracy by gray condition",
        Scale.SHARE,
        {f"accuracy_({'|'.join(CONDITIONS)})": "Accuracy in color, or with the earlier or the later event in gray."},
        {"accuracy_color": "in color", "accuracy_(.*)_gray": r"\1 picture gray"},
    ),
    ReportSection(
        "grayscale",
        "The grayscale shortcut",
        Scale.GAP,
        {
            "grayscale_gap.*": (
                f"Accuracy with the earlier picture gray, minus that with the later one gray.{_ALL_ITEMS_NOTE}"
            ),
            "color_to_gray_drop": "Accuracy in color, minus that in the two gray conditions.",
        },
        {
            "grayscale_gap_all_items": "grayscale gap, with contradictory pairs",
            "grayscale_gap_iconic": "gap, earlier event first",
            "grayscale_gap_iconic_all_items": "gap, earlier event first, with contradictory pairs",
            "grayscale_gap_anti_iconic": "gap, later event first",
            "grayscale_gap_anti_iconic_all_items": "gap, later event first, with contradictory pairs",
            "color_to_gray_drop": "drop from color to gray",
        },
    ),
    ReportSection(
        "correlation",
        "Ratings against people's",
        Scale.CORRELATION,
        {"pearson.*": "Pearson's r between an item's mean rating and the one in the release, in all or by connective."},
        {"pearson": "Pearson's r", "pearson_(.*)": r"Pearson's r, items with \1"},
    ),
)


def pair_resampler(rows: Sequence[Row]) -> Resampler:
    """Returns a resampler that draws whole groups: the pairs that share a picture or a sequence."""
    return by_groups(ITEMS.groups(rows), [row["pair_id"] for row in rows], [row["key"] for row in rows])


def accuracy_statistics(choices: Choices, label_column: str, headline: Mask) -> NamedStatistics:
    """Yields the accuracy on each kind of item, and the iconicity gap.

    `label_column` is the column that the task asks for. `headline` marks the rows that its main accuracy counts.
    """
    if label_column == "earlier":
        yield "accuracy_all_items", choices.accuracy(choices.all)
    if label_column == "relation":
        for relation in RELATIONS:
            yield f"accuracy_{relation}", choices.accuracy(choices.where("relation", relation))
    for connective in CONNECTIVES:
        yield f"accuracy_{connective}", choices.accuracy(headline & choices.where("connective", connective))
    if label_column == "connective":
        for connective in CONNECTIVES:
            yield f"f1_{connective}", choices.f1(connective)
    iconic = choices.where("direction", "iconic")
    yield from _gap(choices, "iconicity_gap", iconic, ~iconic)


def grayscale_statistics(choices: Choices) -> NamedStatistics:
    """Yields the accuracy in each condition of the shortcut table, and the differences between the conditions."""
    consistent = choices.where("earlier_agrees", True)
    in_condition = {condition: choices.where("condition", condition) for condition in CONDITIONS}
    accuracy = {condition: choices.accuracy(consistent & rows) for condition, rows in in_condition.items()}
    for condition, statistic in accuracy.items():
        yield f"accuracy_{condition}", statistic

    gray_accuracy = choices.accuracy(consistent & ~in_condition["color"])
    yield "color_to_gray_drop", accuracy["color"] - gray_accuracy

    earlier_gray = in_condition["earlier_gray"]
    later_gray = in_condition["later_gray"]
    iconic = choices.where("direction", "iconic")
    yield from _gap(choices, "grayscale_gap", earlier_gray, later_gray)
    yield from _gap(choices, "grayscale_gap_iconic", iconic & earlier_gray, iconic & later_gray)
    yield from _gap(choices, "grayscale_gap_anti_iconic", ~iconic & earlier_gray, ~iconic & later_gray)


def _gap(choices: Choices, name: str, first: Mask, second: Mask) -> NamedStatistics:
    """Yields the accuracy on the rows `first` minus that on the rows `second`.

    It does so twice: for the pairs whose orders agree on the earlier event, and for all items.
    """
    consistent = choices.where("earlier_agrees", True)
    yield name, choices.accuracy(consistent & first) - choices.accuracy(consistent & second)
    yield f"{name}_all_items", choices.accuracy(first) - choices.accuracy(second)


def measure_ratings(answers: Sequence[Answered]) -> Measures:
    """Correlates each item's mean rating with people's, in all and by connective, and counts the low outliers.

    A reply that is out of format is no rating, so it is counted as such and left out here.
    """
    row_of_key = {}
    ratings_of_key = defaultdict(list)
    for row, answer in answers:
        if answer:
            row_of_key[row["key"]] = row
            ratings_of_key[row["key"]].append(float(answer))
    if not row_of_key:
        return Measures()

    rows = list(row_of_key.values())
    model = _min_max_scaled(np.array([fmean(ratings_of_key[row["key"]]) for row in rows]))
    human = _min_max_scaled(np.array([human_rating(row) for row in rows], float))
    has_human_rating = np.isfinite(human)
    resampler = pair_resampler(rows)

    correlations = {"pearson": resampler.pearson(model, human, has_human_rating)}
    ratings = {}
    for connective in CONNECTIVES:
        has_connective = np.array([row["connective"] == connective for row in rows])
        comparable = has_connective & has_human_rating
        correlations[f"pearson_{connective}"] = resampler.pearson(model, human, comparable)
        ratings[connective] = {"people": human[comparable].tolist(), "model": model[has_connective].tolist()}

    outliers = _low_outliers(rows, model)
    measures = Measures.of(correlations.items())
    measures.ratings.update(ratings)
    measures.counts = {
        "rated_items": len(rows),
        "low_outliers": len(outliers),
        "low_outliers_socially_challenging": sum(row["socially_challenging"] for row in outliers),
    }
    return measures


def human_rating(row: Row) -> float | None:
    """Returns the table's rating of the row's connective. If it has none, a study's mean rating stands in."""
    rating: float | None = row[f"rating_{row['connective']}"] or row.get("mean_acceptability")
    return rating


def _low_outliers(rows: Sequence[Row], ratings: Values) -> list[Row]:
    """Returns the rows whose rating is more than 1.5 interquartile ranges below the first quartile."""
    first_quartile, third_quartile = np.percentile(ratings, [25, 75])
    lower_fence = first_quartile - 1.5 * (third_quartile - first_quartile)
    return [row for row, rating in zip(rows, ratings, strict=True) if rating < lower_fence]


def _min_max_scaled(values: Values) -> Values:
    """Scales the values to run from 0 to 1. Missing ones stay NaN."""
    known = values[np.isfinite(values)]
    if len(known) == 0:
        return values
    spread = np.ptp(known) or 1
    scaled: Values = (values - known.min()) / spread
    return scaled
