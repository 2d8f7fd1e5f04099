"""Gives each sentence its scene: the lead's edit, or else the table's, or else a model's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from visual_explica.core.files import shown
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.evaluation.inquiries import Inquiry
from visual_explica.recipes.explica.pairs import Query, Scene
from visual_explica.recipes.explica.scenes.table import read_edits, repaired, write_table
from visual_explica.recipes.explica.scenes.writing import read_scenes, scene_prompt
from visual_explica.recipes.explica.selection import Selection
from visual_explica.workspace.status import counted


@dataclass(frozen=True)
class Scenes:
    """`queries` have their scenes. `postponed` says, by sentence, why the model has not written one yet.

    `strays` are the edited rows' sentences that the table of pairs does not have.
    """

    queries: Mapping[str, Query]
    postponed: Mapping[str, str]
    path: Path
    strays: Sequence[str]

    def notices(self) -> Iterator[str]:
        scenes = {sentence: query.scene for sentence, query in self.queries.items() if query.scene}
        unshowable = [sentence for sentence, scene in scenes.items() if not scene.can_be_shown]
        if unshowable:
            count = counted(len(unshowable), "sentence", "is", "are")
            yield f"{count} marked as impossible to show in a photo, such as {unshowable[0]!r}. See {shown(self.path)}."
        if self.strays:
            count = counted(len(self.strays), "edited row", "is", "are")
            yield (
                f"In {shown(self.path)}, {count} not used, since your table lacks the sentence, as with "
                f"{self.strays[0]!r}. Correct the sentence there, or delete the row."
            )
        unused = sum(bool(scene.note) for scene in scenes.values())
        if unused:
            count = counted(unused, "sentence", "has", "have")
            yield f"{count} no usable scene from the model, so the sentence itself is used. See {shown(self.path)}."


def write_scenes(
    selection: Selection, queries: Mapping[str, Query], writer: AskedModel | None, *, path: Path, seed: int
) -> Scenes:
    """A sentence that is in several pairs gets its scene from the first."""
    all_sentences = {sentence for pair in selection.table.pairs for sentence in pair.sentences}
    edits = repaired(read_edits(path), all_sentences, {})
    scenes = _given_in_table(selection)
    postponed: dict[str, str] = {}
    if writer:
        inquiries = {}
        covered = {*scenes, *edits}
        for pair in selection.pairs:
            if not covered.issuperset(pair.sentences):
                inquiries[Inquiry(scene_prompt(pair, queries, seed)), pair.pair_id] = pair
                covered.update(pair.sentences)
        answers = writer.ask([inquiry for inquiry, _ in inquiries], "Writing scenes")
        for (inquiry, _), pair in inquiries.items():
            if inquiry in answers and answers[inquiry].refusal:
                refused = Scene("", note=f"the model or its provider declined: {answers[inquiry].refusal}")
                scenes = dict.fromkeys(pair.sentences, refused) | scenes
            elif inquiry in answers:
                scenes = read_scenes(answers[inquiry].text, pair, queries, seed) | scenes
            else:
                unwritten = (
                    sentence for sentence in pair.sentences if sentence not in scenes and sentence not in edits
                )
                postponed |= dict.fromkeys(unwritten, writer.problem or "")
    edits = repaired(edits, all_sentences, scenes)
    in_order = {sentence: scenes[sentence] for sentence in selection.sentences if sentence in scenes}
    if in_order or path.exists():
        write_table(path, in_order, edits)
    scenes |= edits
    with_scenes = {sentence: replace(query, scene=scenes.get(sentence)) for sentence, query in queries.items()}
    return Scenes(with_scenes, postponed, path, [sentence for sentence in edits if sentence not in all_sentences])


def _given_in_table(selection: Selection) -> dict[str, Scene]:
    scenes: dict[str, Scene] = {}
    for pair in selection.pairs:
        for item in pair.items:
            for column, sentence in (("scene_a", item.sentence_a), ("scene_b", item.sentence_b)):
                if column in item.cells:
                    scenes.setdefault(sentence, Scene(" ".join(item.cells[column].split())))
    return scenes
