"""Makes pairs of the neighbouring steps of sequences, such as a recipe's photos or a video's cues."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from visual_explica.core.files import digest
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, event_name, sentence_of
from visual_explica.recipes.explica.text.order_words import without_opening

# What a step's row says of its picture. A pair has these with _a or _b after them.
PICTURE_CELLS = ("image", "license", "licence", "license_url", "notice", "author", "source_url", "model", "prompt")


@dataclass(frozen=True)
class SequenceStep:
    """`connective` joins it to the step before. `cells` are the rest of its row, and `extras` its own columns.

    `file` is its picture, if the table holds that whole.
    """

    sentence: str
    connective: Connective = Connective.THEN
    cells: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, str] = field(default_factory=dict)
    file: bytes = b""
    socially_challenging: bool = False


def pair_up(sequences: Mapping[str, Sequence[SequenceStep]], max_gap: int) -> list[Pair]:
    """Returns a pair for every two steps that are at most `max_gap` apart. Each sequence has its steps in order.

    A step with no sentence is in none. Nor are two with the same words, or that sequences have in different ways.
    """
    found: dict[frozenset[str], list[Pair]] = {}
    for name in sorted(sequences):
        for pair in _pairs_of(name, sequences[name], max_gap):
            found.setdefault(frozenset(pair.sentences), []).append(pair)
    return [first for first, *others in found.values() if all(other.items == first.items for other in others)]


def _pairs_of(name: str, steps: Sequence[SequenceStep], max_gap: int) -> Iterator[Pair]:
    events = list(_event_names(name, steps))
    for earlier, first in enumerate(steps):
        for later in range(earlier + 1, min(earlier + max_gap + 1, len(steps))):
            second = steps[later]
            if not (first.sentence and second.sentence) or sentence_of(events[earlier]) == sentence_of(events[later]):
                continue
            item = Item(
                events[earlier],
                events[later],
                # The table names a cause only for the step just before.
                second.connective if later == earlier + 1 else Connective.THEN,
                extras=_joined(first.extras, second.extras),
                cells=_on_side("a", first.cells) | _on_side("b", second.cells),
                files={f"image_{side}": step.file for side, step in (("a", first), ("b", second)) if step.file},
            )
            pair_id = digest(sorted((events[earlier], events[later])))[:10]
            is_sensitive = first.socially_challenging or second.socially_challenging
            yield Pair(pair_id, (item,), is_sensitive, sequence=digest("sequence", name)[:12])


def _event_names(name: str, steps: Sequence[SequenceStep]) -> Iterator[str]:
    """A step with a picture is an event of its own. Its name leaves out its number, which may change."""
    seen: Counter[str] = Counter()
    for step in steps:
        sentence = without_opening(step.sentence)
        if "image" in step.cells:
            seen[sentence] += 1
            yield event_name(sentence, name if seen[sentence] == 1 else f"{name}, time {seen[sentence]}")
        else:
            yield sentence


def _on_side(side: str, cells: Mapping[str, str]) -> dict[str, str]:
    return {f"{name}_{side}": cells[name] for name in (*PICTURE_CELLS, "scene") if name in cells}


def _joined(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """A column that differs between the two steps keeps both values, in an order that is not theirs."""
    return {name: "; ".join(sorted({first.get(name, ""), second.get(name, "")} - {""})) for name in {**first, **second}}
