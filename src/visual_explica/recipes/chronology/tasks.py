"""The tasks: what a model is asked about each item, how its reply is read, and how it is scored."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, permutations, product
from math import factorial
from operator import itemgetter
from statistics import fmean

import numpy as np

from visual_explica.core.resampling import Mask, SharedPictures, Statistic
from visual_explica.evaluation.reading import Vocabulary, words_of
from visual_explica.evaluation.scores import Choices, Measures, Scores
from visual_explica.evaluation.tasks import Answered, Question, ReportSection, Scale, Summary, Task, View
from visual_explica.recipes.chronology import zero_shot
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.tables import CONDITIONS, TABLES
from visual_explica.release.tables import Row

_Statistics = Iterator[tuple[str, Statistic]]

_ANSWER = itemgetter("answer")
_MEANING = (
    "A picture dates from when the photo was taken or, if it shows a work of art or a museum's object, from when that "
    "was made."
)
_REPLY = 'Reply with a line that has "Answer:" and'
_ORDINALS = ("first", "second", "third", "fourth")
_GAPS = {"under_10": (1, 9), "10_to_24": (10, 24), "25_to_99": (25, 99), "100_or_more": (100, np.inf)}
_OVERALL_FIGURES = (
    (Kind.ERA, "accuracy"), (Kind.SORT, "kendall_tau"), (Kind.EARLIER, "accuracy_color"),
    (Kind.EARLIER, "grayscale_gap"), (Kind.YEAR, "accuracy"), (Kind.EVENT, "accuracy"),
)  # fmt: skip
_NOTE = (
    "Intervals are 95%, and allow for items that share pictures. A reply out of format is wrong, and its tau is -1. "
    "It has no error in years, so mae is over the others."
)
_DATED = (
    r"\b(?:dates?|dated|taken|made|built|painted|created|belongs|is|comes)(?: back)? "
    r"(?:from|to|in|around|during) (.*)"
)
_PLACE_CLAIMS = (
    r"\b((?:picture|image|photo) \d|first|second|third|fourth)(?: picture| image| photo| one)? "
    r"(?:(?:is|was|seems|appears|looks)(?: to be)?(?: taken| made)?(?: the)? (?:earl|old)(?:ier|er)|"
    r"(?:is|dates) from the same year)",
    r"\b(?:(?:earlier|older)(?: one| picture| image| photo)?|same year(?: as the event)?) is (.*)",
)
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
    ),
    ReportSection(
        "error", "Error in years", Scale.YEARS, {"mae": "The mean absolute error of the years that were given."}
    ),
    ReportSection("eras", "Accuracy by era", Scale.SHARE, {"accuracy_era_.*": "Accuracy on the pictures of this era."}),
    ReportSection(
        "categories",
        "Accuracy by category",
        Scale.SHARE,
        {"accuracy_(category_.*|one_category|mixed)": "Accuracy on the items whose pictures are of this kind."},
    ),
    ReportSection(
        "conditions",
        "Accuracy by gray condition",
        Scale.SHARE,
        {f"accuracy_({'|'.join(CONDITIONS)})": "Accuracy in color, or with the earlier, the later or both in gray."},
    ),
    ReportSection(
        "gaps",
        "Accuracy by years apart",
        Scale.SHARE,
        {"accuracy_years_.*": "Accuracy where the two pictures are this many years apart."},
    ),
    ReportSection(
        "grayscale",
        "The grayscale shortcut",
        Scale.GAP,
        {"grayscale_gap.*": "Accuracy with the earlier picture gray, minus that with the later one gray."},
    ),
)


def _ask_era(row: Row, _direct: bool) -> Question:
    options = tuple(row["options"])
    lines = [_MEANING, "Which era does this picture date from?", *(f"- {each}" for each in options)]
    return Question("\n".join(lines), f"{_REPLY} the name of one of these eras.", options)


def _ask_sort(row: Row, _direct: bool) -> Question:
    """It has no example, which small models would copy."""
    ask = f"{_numbered(row)} Put them in order, from the oldest to the newest."
    reply = f"{_REPLY} all {len(row['image_ids'])} numbers, the oldest picture's first, with commas between them."
    return Question(f"{_MEANING}\n{ask}", reply, tuple(map(",".join, permutations(_places(row)))))


def _ask_earlier(row: Row, _direct: bool) -> Question:
    return Question(f"{_MEANING}\n{_numbered(row)} Which is the earlier?", f"{_REPLY} its number.", _places(row))


def _ask_year(_row: Row, _direct: bool) -> Question:
    return Question(f"{_MEANING}\nWhich year does this picture date from?", f"{_REPLY} one year.", ())


def _ask_event(row: Row, _direct: bool) -> Question:
    event = f"Event: {row['event']}" + (f" ({row['event_category']})" if row["event_category"] else "")
    ask = f"{_numbered(row)} Which dates from the same year as the event? It need not show the event."
    return Question(f"{_MEANING}\n{event}\n{ask}", f"{_REPLY} its number.", _places(row))


def _places(row: Row) -> tuple[str, ...]:
    return tuple(str(place) for place in range(1, len(row["image_ids"]) + 1))


def _numbered(row: Row) -> str:
    return f"The pictures are numbered from 1 to {len(row['image_ids'])}, in the order shown."


def _eras(options: Sequence[str]) -> Vocabulary:
    forms = list(product(("", "the "), ("", " dynasty", " period", " era")))
    names = {era: [f"{start}{words_of(era)}{end}" for start, end in forms] for era in options}
    return Vocabulary("option", names, (_DATED,))


def _positions(options: Sequence[str]) -> Vocabulary:
    names = {
        place: [ordinal, *(f"{noun} {place}" for noun in ("picture", "image", "photo"))]
        for place, ordinal in zip(options, _ORDINALS, strict=False)
    }
    return Vocabulary("option", names, _PLACE_CLAIMS)


def _orders(options: Sequence[str]) -> Vocabulary:
    return Vocabulary("order", dict.fromkeys(options, ()), (r"\boldest to (?:the )?newest\W*(?:is|are)?:? ?(.*)",))


def _resampler(answers: Sequence[Answered]) -> SharedPictures:
    return SharedPictures(*([row[column] for row, _ in answers] for column in ("item_id", "key", "image_ids")))


def _values(answers: Sequence[Answered], column: str) -> list[str]:
    return sorted({row[column] for row, _ in answers})


def _by_category(choices: Choices, answers: Sequence[Answered]) -> _Statistics:
    for category in _values(answers, "category"):
        yield f"accuracy_category_{category}", choices.accuracy(choices.where("category", category))


def _measure_era(answers: Sequence[Answered]) -> Measures:
    resampler, rows = _resampler(answers), [row for row, _ in answers]
    choices = Choices(answers, _ANSWER, resampler)
    by_era = {
        f"accuracy_era_{era}": choices.accuracy(choices.where("answer", era)) for era in _values(answers, "answer")
    }
    # A resample may lack a rare era.
    balanced = resampler.over(choices.all, np.nanmean([each.values for each in by_era.values()], axis=0))
    more = [("balanced_accuracy", balanced), *by_era.items(), *_by_category(choices, answers)]
    measures = choices.measures(sorted({era for row in rows for era in row["options"]}), choices.all, more)
    measures.baselines["chance"] = fmean(1 / len(row["options"]) for row in rows)
    measures.baselines["category"] = fmean(category_guesses(rows, rows))
    return measures


def category_guesses(known: Sequence[Row], asked: Sequence[Row]) -> list[bool]:
    """Whether each is right with the option that is most often right in its category, among the `known` rows."""
    counts = Counter((row["category"], row["answer"]) for row in known)
    return [max(sorted(row["options"]), key=lambda era: counts[row["category"], era]) == row["answer"] for row in asked]


def _measure_sort(answers: Sequence[Answered]) -> Measures:
    resampler, is_mixed = _resampler(answers), np.array([row["mixed"] for row, _ in answers])
    tau = np.array([_kendall_tau(row["answer"], given) if given else -1.0 for row, given in answers])
    exact, everything = np.array([given == row["answer"] for row, given in answers]), np.ones(len(answers), bool)
    statistics = {
        f"{name}{suffix}": resampler.mean(values, among)
        for suffix, among in (("", everything), ("_one_category", ~is_mixed), ("_mixed", is_mixed))
        for name, values in (("kendall_tau", tau), ("accuracy", exact))
    }
    statistics["kendall_tau_readable"] = resampler.mean(tau, np.array([bool(given) for _, given in answers]))
    return Measures.of(statistics.items(), chance=fmean(1 / factorial(len(row["image_ids"])) for row, _ in answers))


def _kendall_tau(truth: str, given: str) -> float:
    """Both list places from oldest to newest. Correlating the lists themselves would compare places, and not ranks."""
    rank = given.split(",").index
    return fmean(1 if rank(older) < rank(newer) else -1 for older, newer in combinations(truth.split(","), 2))


def _measure_earlier(answers: Sequence[Answered]) -> Measures:
    choices, gaps = Choices(answers, _ANSWER, _resampler(answers)), np.array([row["gap_years"] for row, _ in answers])
    shown = {condition: choices.where("condition", condition) for condition in CONDITIONS}

    def grayscale_gap(among: Mask) -> Statistic:
        return choices.accuracy(among & shown["earlier_gray"]) - choices.accuracy(among & shown["later_gray"])

    more = [(f"accuracy_{condition}", choices.accuracy(rows)) for condition, rows in shown.items()]
    more.append(("grayscale_gap", grayscale_gap(choices.all)))
    for name, (low, high) in _GAPS.items():
        if (among := (low <= gaps) & (gaps <= high)).any():
            more += [
                (f"accuracy_years_{name}", choices.accuracy(among)),
                (f"grayscale_gap_years_{name}", grayscale_gap(among)),
            ]
    return choices.measures(("1", "2"), choices.all, more)


def _measure_year(answers: Sequence[Answered]) -> Measures:
    resampler, everything = _resampler(answers), np.ones(len(answers), bool)
    errors = np.array([_years_between(int(given), int(row["answer"])) if given else np.inf for row, given in answers])
    statistics = {
        "accuracy": resampler.mean(errors == 0, everything),
        "within_five_years": resampler.mean(errors <= 5, everything),
        "mae": resampler.mean(errors, np.isfinite(errors)),
    }
    commonest = max(Counter(row["answer"] for row, _ in answers).values())
    measures = Measures.of(statistics.items(), majority=commonest / len(answers))
    measures.errors = sorted(map(int, errors[np.isfinite(errors)]))
    return measures


def _years_between(one: int, other: int) -> int:
    """There is no year 0."""
    return abs(one - other) - (one * other < 0)


def _measure_event(answers: Sequence[Answered]) -> Measures:
    choices = Choices(answers, _ANSWER, _resampler(answers))
    return choices.measures(_places(answers[0][0]), choices.all, ())


def overall_score(scores: Mapping[str, Scores]) -> Summary | None:
    """Seeing Time publishes no formula. This one gives its seven ranked models' scores to about half a point."""
    values = [
        scores[kind].figures[name].value if kind in scores and scores[kind].figures else None
        for kind, name in _OVERALL_FIGURES
    ]
    if len(known := [value for value in values if value is not None]) < len(values):
        return None
    era, tau, color, gap, year, event = known
    parts = [100 * each for each in ((era + (tau + 1) / 2) / 2, color * (1 - gap), (year + event) / 2)]
    sentence = (
        f"Overall {fmean(parts):.1f}, by our reading of Seeing Time's score: the mean of {parts[0]:.1f} for era and "
        f"sort, {parts[1]:.1f} for earlier, and {parts[2]:.1f} for year and event."
    )
    names = ("overall", "era and sort", "earlier", "year and event")
    return Summary(sentence, dict(zip(names, [fmean(parts), *parts], strict=True)))


def _task(
    kind: Kind,
    ask: Callable[[Row, bool], Question],
    vocabulary: Callable[[Sequence[str]], Vocabulary],
    measure: Callable[[Sequence[Answered]], Measures],
) -> Task:
    texts, guess = ("event", "event_category") if kind is Kind.EVENT else (), partial(zero_shot.guess, kind)
    return Task(
        kind.value, TABLES[kind], View.SEPARATE, ask, vocabulary, _ANSWER, measure, _SECTIONS, _NOTE, texts, guess
    )


TASKS = (
    _task(Kind.ERA, _ask_era, _eras, _measure_era),
    _task(Kind.SORT, _ask_sort, _orders, _measure_sort),
    _task(Kind.EARLIER, _ask_earlier, _positions, _measure_earlier),
    _task(Kind.YEAR, _ask_year, lambda _: Vocabulary("year", claims=(_DATED,)), _measure_year),
    _task(Kind.EVENT, _ask_event, _positions, _measure_event),
)
