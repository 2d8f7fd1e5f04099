"""The tasks: what a model is asked about each item, what the right answer is, and how it is scored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from visual_explica.core.files import digest
from visual_explica.core.resampling import Mask, Resampler, Statistic, Values
from visual_explica.evaluation.reading import Vocabulary
from visual_explica.evaluation.scores import Choices, Measures
from visual_explica.evaluation.tasks import Answered, EmbedTexts, Question, ReportSection, Scale, Task, View
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica import zero_shot
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.explica.tables import CONDITIONS, ITEMS, SHORTCUT
from visual_explica.release.tables import Row, Table

_Statistics = Iterator[tuple[str, Statistic]]

_CONNECTIVES = tuple(connective.value for connective in Connective)
_RELATIONS = ("causal", "temporal")
_MEANINGS = {
    "causal": "one event brings the other about",
    "temporal": "one event only follows the other",
    "so": "A brings about B",
    "because": "B brings about A",
    "then": "A comes first, and B only follows it",
    "after": "B comes first, and A only follows it",
}
_POSITION_NAMES = tuple(
    {*names, *(f"{noun} {number}" for noun in ("image", "photo", "picture"))}
    for number, names in enumerate([("a", "left", "first", "1st"), ("b", "right", "second", "2nd")], 1)
)
_CONNECTIVE_CLAIMS = (r"\bconnective(?: [^.:]{0,60}?)?(?: ?:| is\b| would be\b) ?(.*)",)
_RELATION_CLAIMS = (r"\b(?:events?|photos|they|this|it) (?:are|is) (.*)",)
_POSITION_CLAIMS = (
    r"\b((?:left|right|first|second|(?<=event )[ab]|(?:image|photo|picture) [12]))\b"
    r"(?:(?!\b(?:left|right|first|second|not|cannot|now|[12])\b)[^.;]){0,60}? "
    r"(?:is|happens?|happened|occurs?|occurred|comes?|came|shows) (?:the )?(?:earlier|first|before)\b",
    r"\b(?:earlier (?:one|event|photo)|(?:happens|happened|occurs|comes) (?:earlier|first))(?: is|:) (?:shown )?(.*)",
)

_SIDES = "The picture has two photos, left and right. Each stands for an event."
_LETTERED = f"{_SIDES} The left one is event A, and the right one is event B."
_CAPTIONS = "A: {sentence_a}\nB: {sentence_b}"
_GAP = 'Which word best fills the gap in "A ___ B"?'
_NOTE = (
    "Intervals are 95%, from resampling pairs. Gaps, and accuracy on direction and shortcut, use the pairs whose two "
    'orders agree on the earlier event, unless marked "all items".'
)
_EACH = f"({'|'.join(_CONNECTIVES)})"
_ALL = " With all items, it includes the pairs whose two orders contradict each other."
_SECTIONS = (
    ReportSection(
        "relations",
        "Accuracy by relation",
        Scale.SHARE,
        {"accuracy_(causal|temporal)": "Accuracy on the items that have this relation."},
    ),
    ReportSection(
        "connectives",
        "Accuracy by connective",
        Scale.SHARE,
        {f"accuracy_{_EACH}": "Accuracy on the items that have this connective."},
    ),
    ReportSection(
        "f1",
        "F1 by connective",
        Scale.SHARE,
        {f"f1_{_EACH}": "The harmonic mean of precision and recall. Its n is where it was right or given."},
    ),
    ReportSection(
        "iconicity",
        "Iconicity",
        Scale.GAP,
        {"iconicity_gap.*": f"Accuracy with the events shown in their order, minus that with them reversed.{_ALL}"},
    ),
    ReportSection(
        "conditions",
        "Accuracy by gray condition",
        Scale.SHARE,
        {f"accuracy_({'|'.join(CONDITIONS)})": "Accuracy in color, or with the earlier or the later event in gray."},
    ),
    ReportSection(
        "grayscale",
        "The grayscale shortcut",
        Scale.GAP,
        {
            "grayscale_gap.*": f"Accuracy with the earlier picture gray, minus that with the later one gray.{_ALL}",
            "color_to_gray_drop": "Accuracy in color, minus that in the two gray conditions.",
        },
    ),
    ReportSection(
        "correlation",
        "Ratings against people's",
        Scale.CORRELATION,
        {"pearson.*": "Pearson's r between an item's mean rating and the one in the release, in all or by connective."},
    ),
)
_SENTENCES = ("sentence_a", "sentence_b")


def _choice_task(
    name: str,
    prompt: str,
    options: tuple[str, ...],
    column: str,
    *,
    describe: bool = False,
    table: Table = ITEMS,
    view: View = View.SIDE_BY_SIDE,
) -> Task:
    """`column` has the right answer, and for `earlier` the options are the two positions.

    `describe` asks for a description of the photos first.
    """
    by_position = column == "earlier"

    def target(row: Row) -> str:
        return options[row[column] == "b"] if by_position else str(row[column])

    def ask(row: Row, direct: bool) -> Question:
        # Seeded by the item, so that it is the same in all three gray conditions.
        order = tuple(sorted(options, key=lambda option: digest(row["item_id"], option)))
        opening = "First describe each photo in a sentence. Then end" if describe and not direct else "Reply"
        lines = [prompt.format_map(row), *(f"- {each}: {_MEANINGS[each]}" for each in order if each in _MEANINGS)]
        instruction = f'{opening} with a line that has "Answer:" and one of these words: {", ".join(order)}.'
        return Question("\n".join(lines), instruction, order)

    def in_headline(row: Row) -> bool:
        """Where the two orders disagree on the earlier event, no consistent model can get both right."""
        return bool(row["earlier_agrees"]) or not by_position

    def measure(answers: Sequence[Answered]) -> Measures:
        choices = Choices(answers, target, _resampler([row for row, _ in answers]))
        headline = np.array([in_headline(row) for row, _ in answers])
        more = [*_accuracies(choices, column, headline), *(_grayscale(choices) if table is SHORTCUT else ())]
        return choices.measures(options, headline, more)

    def guess(row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
        connective = (zero_shot.from_sentences if texts else zero_shot.from_pictures)(row, pictures, embed)
        return target({column: str(connective if column == "connective" else getattr(connective, column))})

    texts, is_control = _SENTENCES if _CAPTIONS in prompt else (), view is View.HIDDEN
    names = dict(zip(options, _POSITION_NAMES, strict=True)) if by_position else {each: set() for each in options}
    claims = {"earlier": _POSITION_CLAIMS, "relation": _RELATION_CLAIMS, "connective": _CONNECTIVE_CLAIMS}[column]
    vocabulary = Vocabulary("option", names, claims)
    return Task(
        name,
        table,
        view,
        ask,
        lambda _options: vocabulary,
        target,
        measure,
        _SECTIONS,
        _NOTE,
        texts,
        zero_shot=None if is_control else guess,
        is_control=is_control,
        in_headline=in_headline,
    )


def _resampler(rows: Sequence[Row]) -> Resampler:
    return Resampler([row["pair_id"] for row in rows], [row["key"] for row in rows])


def _accuracies(choices: Choices, column: str, headline: Mask) -> _Statistics:
    if column == "earlier":
        yield "accuracy_all_items", choices.accuracy(choices.all)
    if column == "relation":
        yield from ((f"accuracy_{each}", choices.accuracy(choices.where(column, each))) for each in _RELATIONS)
    for connective in _CONNECTIVES:
        yield f"accuracy_{connective}", choices.accuracy(headline & choices.where("connective", connective))
    if column == "connective":
        yield from ((f"f1_{connective}", choices.f1(connective)) for connective in _CONNECTIVES)
    iconic = choices.where("direction", "iconic")
    yield from _gap(choices, "iconicity_gap", iconic, ~iconic)


def _grayscale(choices: Choices) -> _Statistics:
    consistent, shown = choices.where("earlier_agrees", True), {c: choices.where("condition", c) for c in CONDITIONS}
    accuracy = {condition: choices.accuracy(consistent & rows) for condition, rows in shown.items()}
    yield from ((f"accuracy_{condition}", statistic) for condition, statistic in accuracy.items())
    yield "color_to_gray_drop", accuracy["color"] - choices.accuracy(consistent & ~shown["color"])
    iconic = choices.where("direction", "iconic")
    for suffix, among in (("", choices.all), ("_iconic", iconic), ("_anti_iconic", ~iconic)):
        yield from _gap(choices, f"grayscale_gap{suffix}", among & shown["earlier_gray"], among & shown["later_gray"])


def _gap(choices: Choices, name: str, first: Mask, second: Mask) -> _Statistics:
    for suffix, among in (("", choices.where("earlier_agrees", True)), ("_all_items", choices.all)):
        yield name + suffix, choices.accuracy(among & first) - choices.accuracy(among & second)


def _ask_rating(row: Row, _direct: bool) -> Question:
    lines = [
        _LETTERED,
        _CAPTIONS.format_map(row),
        f'How plausible is "A {row["connective"]} B", from 1 (it makes no sense) to 10 (it is entirely natural)?',
    ]
    instruction = 'Reply with a line that has "Answer:" and a whole number from 1 to 10.'
    return Question("\n".join(lines), instruction, tuple(str(rating) for rating in range(1, 11)))


def _measure_ratings(answers: Sequence[Answered]) -> Measures:
    """A reply out of format is no rating, so it is counted and left out. A study stands in for the table's ratings."""
    if not (ratings := [(row, float(answer)) for row, answer in answers if answer]):
        return Measures()
    given = defaultdict(list)
    for row, rating in ratings:
        given[row["key"]].append(rating)
    rows = list({row["key"]: row for row, _ in ratings}.values())
    model = _min_max(np.array([fmean(given[row["key"]]) for row in rows]))
    human = _min_max(
        np.array([row[f"rating_{row['connective']}"] or row.get("mean_acceptability") for row in rows], float)
    )
    resampler, rated = _resampler(rows), np.isfinite(human)

    having = {connective: np.array([row["connective"] == connective for row in rows]) for connective in _CONNECTIVES}
    parts = {"pearson": rated} | {f"pearson_{connective}": among & rated for connective, among in having.items()}
    scores = Measures.of((name, resampler.pearson(model, human, among)) for name, among in parts.items())
    for connective, among in having.items():
        scores.ratings[connective] = {"people": human[among & rated].tolist(), "model": model[among].tolist()}
    first, third = np.percentile(model, [25, 75])
    outliers = [row for row, rating in zip(rows, model, strict=True) if rating < first - 1.5 * (third - first)]
    scores.counts = {
        "rated_items": len(rows),
        "low_outliers": len(outliers),
        "low_outliers_socially_challenging": sum(row["socially_challenging"] for row in outliers),
    }
    return scores


def _min_max(values: Values) -> Values:
    known = values[np.isfinite(values)]
    return (values - known.min()) / (np.ptp(known) or 1) if len(known) else values


TASKS = (
    _choice_task("relation", f"{_SIDES}\nHow are the two events related?", _RELATIONS, "relation", describe=True),
    _choice_task(
        "direction", f"{_SIDES}\nWhich of the two events happens earlier?", ("left", "right"), "earlier", describe=True
    ),
    _choice_task("connective", f"{_LETTERED}\n{_GAP}", _CONNECTIVES, "connective", describe=True),
    _choice_task("captioned", f"{_LETTERED}\n{_CAPTIONS}\n{_GAP}", _CONNECTIVES, "connective"),
    Task(
        "acceptability",
        ITEMS,
        View.SIDE_BY_SIDE,
        _ask_rating,
        lambda _options: Vocabulary("number", claims=(r"\bplausib\w+(?: [^.:\d]{0,40}?)? (\d.*)",)),
        target=None,
        measure=_measure_ratings,
        sections=_SECTIONS,
        note=_NOTE,
        texts=(*_SENTENCES, "connective"),
        zero_shot=zero_shot.rate,
        # The paper rates each item at five temperatures, and does not say which.
        temperatures=(0.0, 0.25, 0.5, 0.75, 1.0),
    ),
    _choice_task(
        "shortcut",
        "Each of the two photos stands for an event. Which photo shows the event that happens earlier?",
        ("first", "second"),
        "earlier",
        table=SHORTCUT,
        view=View.SEPARATE,
    ),
    _choice_task(
        "captioned_text_only",
        f"Here are two events, A and B.\n{_CAPTIONS}\n{_GAP}",
        _CONNECTIVES,
        "connective",
        view=View.HIDDEN,
    ),
)
