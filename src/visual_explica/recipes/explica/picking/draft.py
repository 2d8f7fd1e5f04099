"""What a model picked in the last build, so that the lead can change one picture and keep the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.release.files import read_images, read_labels
from visual_explica.release.listing import list_releases


@dataclass(frozen=True)
class Draft:
    """Holds the pictures that a model has picked.

    `picks` are image ids by sentence. `ready` are those of the picks that have been in a ready pair. `generated` names
    the sentences whose pick is a generated picture.
    """

    picks: Mapping[str, str] = field(default_factory=dict)
    ready: Mapping[str, str] = field(default_factory=dict)
    generated: Sequence[str] = ()

    def after(self, plan: Plan) -> "Draft":
        """Returns the draft that follows this one, once the model has made the picks in `plan`.

        A sentence that the model was not asked about, as in an outage, keeps its picture if that is still free.
        """
        source_asked = {ask.offer.sentence: ask.offer.source for ask in plan.drafted}
        settled = plan.settled()
        taken = {step.image_id for step in settled.values()}
        unasked = plan.steps.keys() - source_asked.keys()

        picks = {}
        for sentence, image_id in self.picks.items():
            if sentence in unasked and image_id not in taken:
                picks[sentence] = image_id
        for sentence, step in settled.items():
            if step.selected_by == "model":
                picks[sentence] = step.image_id
        picks = dict(sorted(picks.items()))

        ready_pairs = [pair for pair in plan.pairs if plan.outcome(pair) is None]
        in_ready_pair = {sentence for pair in ready_pairs for sentence in pair.sentences}
        ready = {}
        for sentence, image_id in picks.items():
            was_ready = self.ready.get(sentence) == image_id
            if was_ready or sentence in in_ready_pair:
                ready[sentence] = image_id

        def is_generated(sentence: str) -> bool:
            if sentence in source_asked:
                return source_asked[sentence] is Supply.GENERATED
            return sentence in self.generated

        generated = [sentence for sentence in picks if is_generated(sentence)]
        return Draft(picks, ready, generated)


_SAVED = TypeAdapter(Draft)


def read_draft(workspace: Workspace) -> Draft:
    """Returns the saved draft. If there is none, the latest release stands in, with the picks of the ready pairs."""
    if workspace.draft.exists():
        return read_record(workspace.draft, _SAVED, "Delete it. The latest release then stands in for it.")
    releases = list_releases(workspace.releases)
    if releases:
        return _draft_from_release(releases[-1])
    return Draft()


def _draft_from_release(release: Path) -> Draft:
    images = read_images(release)
    picks = {}
    for row in read_labels(release, ITEMS):
        for side in ("a", "b"):
            image_id = row[f"image_{side}_id"]
            if images[image_id]["selected_by"] == "model":
                picks[row[f"sentence_{side}"]] = image_id
    generated = [sentence for sentence, image_id in picks.items() if images[image_id]["origin"] == "generated"]
    return Draft(picks=picks, ready=picks, generated=generated)


def save_draft(draft: Draft, workspace: Workspace) -> None:
    """Writes the draft to the workspace, if it has changed."""
    write_if_changed(workspace.draft, _SAVED.dump_json(draft, indent=1))
