"""The five tasks, and how each is scored. What they ask, and how a reply is read, is in `questions`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import factorial
from operator import itemgetter
from statistics import fmean

import numpy as np

from visual_explica.core.files import digest
from visual_explica.core.resampling import Mask, SharedPictures, Statistic
from visual_explica.evaluation.positions import add_first_position
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Choices, Measures, Scores
from visual_explica.evaluation.tasks import Answered, Control, Question, ReportSection, Scale, Summary, Task, View
from visual_explica.recipes.chronology import questions, zero_shot
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.tables import CONDITIONS, TABLES
from visual_explica.release.tables import Row

_RIGHT_ANSWER = itemgetter("answer")
# The bands of years between two pictures by which `earlier` is broken down. Both ends count.
_GAP_BANDS = {"under_10": (1, 9), "10_to_24": (10, 24), "25_to_99": (25, 99), "100_or_more": (100, np.inf)}
# The figures that the overall score is made of, each after its task.
_OVERALL_FIGURES = (
    (Kind.ERA, "accuracy"),
    (Kind.SORT, "kendall_tau"),
    (Kind.EARLIER, "accuracy_color"),
    (Kind.EARLIER, "grayscale_gap"),
    (Kind.YEAR, "accuracy"),
    (Kind.EVENT, "accuracy"),
)
_NOTE = (
    "Intervals are 95%, and allow for items that share pictures. A reply out of format is wrong, and its tau is -1. "
    "It has no error in years, so mae is over the others."
)
# The meanings are keyed by patterns for the names of figures: "accuracy_era_.*" matches "accuracy_era_Qing".
_SECTIONS = (
    ReportSection(
        "order",
        "Kendall's tau",
        Scale.CORRELATION,
        {
            "kendall_tau(_one_category|_mixed)?": "The share of an item's pairs of pictures that are in the right "
            "order, minus the share that are not: in all items, and in those of one category or of several.",
            "kendall_tau_readable": "The same over the replies that give an order.",
        },
        {
            "kendall_tau": "Kendall's tau",
            "kendall_tau_one_category": "within one category",
            "kendall_tau_mixed": "across categories",
            "kendall_tau_readable": "readable replies only",
        },
    ),
    ReportSection(
        "error",
        "Error in years",
        Scale.YEARS,
        {"mae": "The mean absolute error of the years that were given."},
        {"mae": "mean absolute error"},
    ),
    ReportSection(
        "eras",
        "Accuracy by era",
        Scale.SHARE,
        {"accuracy_era_.*": "Accuracy on the pictures of this era."},
        {"accuracy_era_(.*)": r"\1"},
    ),
    ReportSection(
        "categories",
        "Accuracy by category",
        Scale.SHARE,
        {"accuracy_(category_.*|one_category|mixed)": "Accuracy on the items whose pictures are of this kind."},
        {
            "accuracy_category_(.*)": r"\1",
            "accuracy_one_category": "within one category",
            "accuracy_mixed": "across categories",
        },
    ),
    ReportSection(
        "conditions",
        "Accuracy by gray condition",
        Scale.SHARE,
        {f"accuracy_({'|'.join(CONDITIONS)})": "Accuracy in color, or with the earlier, the later or both in gray."},
        {"accuracy_color": "in color", "accuracy_both_gray": "both gray", "accuracy_(.*)_gray": r"\1 picture gray"},
    ),
    ReportSection(
        "gaps",
        "Accuracy by years apart",
        Scale.SHARE,
        {"accuracy_years_.*": "Accuracy where the two pictures are this many years apart."},
        {"accuracy_years_(.*)": r"\1 years apart"},
    ),
    ReportSection(
        "grayscale",
        "The grayscale shortcut",
        Scale.GAP,
        {"grayscale_gap.*": "Accuracy with the earlier picture gray, minus that with the later one gray."},
        {"grayscale_gap_years_(.*)": r"\1 years apart"},
    ),
)


def category_guesses(known: Sequence[Row], asked: Sequence[Row]) -> list[bool]:
    """Returns whether a guess from the category alone is right, for each of the `asked` rows of `era`.

    The guess is the option that is most often right in the row's category, among the `known` rows.
    """
    times_right = Counter((row["category"], row["answer"]) for row in known)

    def guess(category: str, options: Sequence[str]) -> str:
        return max(sorted(options), key=lambda era: times_right[category, era])

    return [guess(row["category"], row["options"]) == row["answer"] for row in asked]


def overall_score(scores: Mapping[str, Scores]) -> Summary | None:
    """Returns one model's overall score from its scores by task, or None if a figure that it needs is missing.

    Seeing Time publishes no formula. This one gives its seven ranked models' scores to about half a point.
    """
    values = []
    for kind, name in _OVERALL_FIGURES:
        if kind not in scores or not scores[kind].figures:
            return None
        value = scores[kind].figures[name].value
        if value is None:
            return None
        values.append(value)
    era_accuracy, tau, color_accuracy, grayscale_gap, year_accuracy, event_accuracy = values

    sort_score = (tau + 1) / 2
    era_and_sort = 100 * ((era_accuracy + sort_score) / 2)
    # Taking gray for old costs, and so does taking it for new.
    earlier = 100 * (color_accuracy * (1 - abs(grayscale_gap)))
    year_and_event = 100 * ((year_accuracy + event_accuracy) / 2)
    overall = fmean([era_and_sort, earlier, year_and_event])
    sentence = (
        f"Overall {overall:.1f}, by our reading of Seeing Time's score: the mean of {era_and_sort:.1f} for era and "
        f"sort, {earlier:.1f} for earlier, and {year_and_event:.1f} for year and event."
    )
    figures = {"overall": overall, "era and sort": era_and_sort, "earlier": earlier, "year and event": year_and_event}
    return Summary(sentence, figures)


def _measure_era(answers: Sequence[Answered]) -> Measures:
    """Returns accuracy in all, by era and by category, and balanced over the eras."""
    rows = [row for row, _ in answers]
    resampler = _resampler(answers)
    choices = Choices(answers, _RIGHT_ANSWER, resampler)
    by_era = {
        f"accuracy_era_{era}": choices.accuracy(choices.where("answer", era)) for era in _distinct(rows, "answer")
    }
    by_category = {
        f"accuracy_category_{category}": choices.accuracy(choices.where("category", category))
        for category in _distinct(rows, "category")
    }
    # A resample may lack a rare era, whose accuracy is then NaN.
    mean_of_eras = np.nanmean([accuracy.values for accuracy in by_era.values()], axis=0)
    statistics = {"balanced_accuracy": resampler.over(choices.all, mean_of_eras), **by_era, **by_category}

    offered_eras = sorted({era for row in rows for era in row["options"]})
    measures = choices.measures(offered_eras, choices.all, statistics.items())
    measures.baselines["chance"] = fmean(1 / len(row["options"]) for row in rows)
    measures.baselines["category"] = fmean(category_guesses(rows, rows))
    return measures


def _measure_sort(answers: Sequence[Answered]) -> Measures:
    """Returns Kendall's tau and the share of exact matches, in all items and in those of one category or several."""
    resampler = _resampler(answers)
    tau = np.array([_kendall_tau(row["answer"], given) if given else -1.0 for row, given in answers])
    is_right = np.array([given == row["answer"] for row, given in answers])
    is_readable = np.array([bool(given) for _, given in answers])
    is_mixed = np.array([row["mixed"] for row, _ in answers])
    everything = np.ones(len(answers), bool)
    statistics = {
        "kendall_tau": resampler.mean(tau, everything),
        "accuracy": resampler.mean(is_right, everything),
        "kendall_tau_one_category": resampler.mean(tau, ~is_mixed),
        "accuracy_one_category": resampler.mean(is_right, ~is_mixed),
        "kendall_tau_mixed": resampler.mean(tau, is_mixed),
        "accuracy_mixed": resampler.mean(is_right, is_mixed),
        "kendall_tau_readable": resampler.mean(tau, is_readable),
    }
    chance = fmean(1 / factorial(len(row["image_ids"])) for row, _ in answers)
    rows_per_order = Counter(row["answer"] for row, _ in answers)
    measures = Measures.of(statistics.items(), chance=chance, majority=max(rows_per_order.values()) / len(answers))
    measures.majority_levels["kendall_tau"] = _majority_tau([row for row, _ in answers])
    return measures


def _majority_tau(rows: Sequence[Row]) -> float:
    """Returns the mean tau of always giving the order that is most often right for that number of pictures."""
    commonest: dict[int, str] = {}
    for order, _ in Counter(row["answer"] for row in rows).most_common():
        commonest.setdefault(len(order), order)
    return fmean(_kendall_tau(row["answer"], commonest[len(row["answer"])]) for row in rows)


def _kendall_tau(truth: str, given: str) -> float:
    """Returns Kendall's tau between two orders, which both list places from oldest to newest.

    Correlating the lists themselves would compare places, and not ranks.
    """
    given_order = given.split(",")
    pairs = combinations(truth.split(","), 2)
    return fmean(1 if given_order.index(older) < given_order.index(newer) else -1 for older, newer in pairs)


def _measure_earlier(answers: Sequence[Answered], target: Callable[[Row], str] = _RIGHT_ANSWER) -> Measures:
    """Returns accuracy and the grayscale gap, in all and by years apart, and accuracy in each condition."""
    choices = Choices(answers, target, _resampler(answers))
    in_condition = {condition: choices.where("condition", condition) for condition in CONDITIONS}

    def grayscale_gap(among: Mask) -> Statistic:
        earlier_gray = choices.accuracy(among & in_condition["earlier_gray"])
        later_gray = choices.accuracy(among & in_condition["later_gray"])
        return earlier_gray - later_gray

    statistics = {f"accuracy_{condition}": choices.accuracy(among) for condition, among in in_condition.items()}
    statistics["grayscale_gap"] = grayscale_gap(choices.all)
    years_apart = np.array([row["gap_years"] for row, _ in answers])
    for band, (low, high) in _GAP_BANDS.items():
        in_band = (low <= years_apart) & (years_apart <= high)
        if in_band.any():
            statistics[f"accuracy_years_{band}"] = choices.accuracy(in_band)
            statistics[f"grayscale_gap_years_{band}"] = grayscale_gap(in_band)
    return choices.measures(("1", "2"), choices.all, statistics.items())


def _measure_year(answers: Sequence[Answered]) -> Measures:
    """Returns the shares of years that are right or within five, and the mean error of the years that were given."""
    resampler = _resampler(answers)
    errors = np.array([_years_between(int(given), int(row["answer"])) if given else np.inf for row, given in answers])
    is_readable = np.isfinite(errors)
    everything = np.ones(len(answers), bool)
    statistics = {
        "accuracy": resampler.mean(errors == 0, everything),
        "within_five_years": resampler.mean(errors <= 5, everything),
        "mae": resampler.mean(errors, is_readable),
    }
    rows_per_year = Counter(row["answer"] for row, _ in answers)
    measures = Measures.of(statistics.items(), majority=max(rows_per_year.values()) / len(answers))
    measures.errors = sorted(int(error) for error in errors[is_readable])
    return measures


def _years_between(one: int, other: int) -> int:
    difference = abs(one - other)
    crosses_year_zero = one * other < 0
    return difference - 1 if crosses_year_zero else difference  # There is no year 0.


def _measure_event(answers: Sequence[Answered]) -> Measures:
    choices = Choices(answers, _RIGHT_ANSWER, _resampler(answers))
    first_row, _ = answers[0]
    return choices.measures(questions.places(first_row), choices.all, ())


def _resampler(answers: Sequence[Answered]) -> SharedPictures:
    item_ids = [row["item_id"] for row, _ in answers]
    keys = [row["key"] for row, _ in answers]
    image_ids = [row["image_ids"] for row, _ in answers]
    return SharedPictures(item_ids, keys, image_ids)


def _distinct(rows: Sequence[Row], column: str) -> list[str]:
    return sorted({row[column] for row in rows})


def _right_position(kind: Kind, row: Row) -> str:
    """Returns where the right answer stands: among the eras offered, or among the pictures. A year has no position."""
    return "" if kind is Kind.YEAR else str(_position_of(kind, row, row["answer"]))


def _position_of(kind: Kind, row: Row, answer: str) -> int:
    """An order chooses the position of the picture that it puts first."""
    if kind is Kind.ERA:
        return list(row["options"]).index(answer)
    return int(answer.partition(",")[0]) - 1


def _reshuffled(kind: Kind, row: Row, seed: str) -> Row:
    """Returns the row's eras, or its pictures and their right answer, in the order that the seed gives."""
    if kind is Kind.YEAR:
        return {}
    if kind is Kind.ERA:
        return {"options": sorted(row["options"], key=lambda era: digest(seed, era))}
    image_ids = sorted(row["image_ids"], key=lambda image_id: digest(seed, image_id))
    answering = [row["image_ids"][int(place) - 1] for place in row["answer"].split(",")]
    return {"image_ids": image_ids, "answer": ",".join(str(image_ids.index(image_id) + 1) for image_id in answering)}


def _dates(row: Row, images: Mapping[str, Row]) -> list[str]:
    return [f"{number}: {images[image_id]['date']}" for number, image_id in enumerate(row["image_ids"], 1)]


def _later_place(row: Row) -> str:
    return "2" if row["answer"] == "1" else "1"


def _task(
    kind: Kind,
    ask: Callable[[Row, bool], Question],
    vocabulary: Callable[[Sequence[str]], Vocabulary],
    measure: Callable[[Sequence[Answered]], Measures],
    target: Callable[[Row], str] = _RIGHT_ANSWER,
) -> Task:
    position_of = None if kind is Kind.YEAR else partial(_position_of, kind)

    def measure_with_position(answers: Sequence[Answered]) -> Measures:
        measures = measure(answers)
        if position_of:
            add_first_position(measures, answers, target, position_of, _resampler(answers))
        return measures

    return Task(
        name=kind.value,
        table=TABLES[kind],
        view=View.SEPARATE,
        ask=ask,
        vocabulary=vocabulary,
        target=target,
        measure=measure_with_position,
        sections=_SECTIONS,
        note=_NOTE,
        texts=("event", "event_category") if kind is Kind.EVENT else (),
        zero_shot=partial(zero_shot.guess, kind),
        position=partial(_right_position, kind),
        position_of=position_of,
        captions=_dates,
        reshuffled=partial(_reshuffled, kind),
        # An event can be looked up, and one of its four pictures is from its year.
        gives_away=(Kind.YEAR, Kind.ERA) if kind is Kind.EVENT else (),
    )


def _earlier_task() -> Task:
    task = _task(Kind.EARLIER, questions.ask_earlier, questions.earlier_vocabulary, _measure_earlier)
    measure_later = partial(_measure_earlier, target=_later_place)
    reworded = {
        Control.ASK_LATER: _task(
            Kind.EARLIER, questions.ask_later, questions.later_vocabulary, measure_later, _later_place
        ),
        Control.STACKED: replace(task, view=View.STACKED, ask=questions.ask_earlier_stacked),
    }
    return replace(task, reworded=reworded)


TASKS = (
    _task(Kind.ERA, questions.ask_era, questions.era_vocabulary, _measure_era),
    _task(Kind.SORT, questions.ask_sort, questions.order_vocabulary, _measure_sort),
    _earlier_task(),
    _task(Kind.YEAR, questions.ask_year, questions.year_vocabulary, _measure_year),
    _task(Kind.EVENT, questions.ask_event, questions.event_vocabulary, _measure_event),
)
