"""What a model picked in the last build, so that the lead can change one picture and keep the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.release.files import read_images, read_labels
from visual_explica.release.versions import list_releases


@dataclass(frozen=True)
class Draft:
    """`picks` are image ids by sentence. `ready` are those of them that have been in a ready pair, and `generated`
    names the sentences whose pick is no photo.
    """

    picks: Mapping[str, str] = field(default_factory=dict)
    ready: Mapping[str, str] = field(default_factory=dict)
    generated: Sequence[str] = ()

    def after(self, plan: Plan) -> "Draft":
        """A sentence that the model was not asked about, as in an outage, keeps what it had, if that is free."""
        asked = {ask.offer.sentence: ask.offer.source for ask in plan.drafted}
        taken, unasked = {step.image_id for step in plan.settled().values()}, plan.steps.keys() - asked.keys()
        picks = {each: image_id for each, image_id in self.picks.items() if each in unasked and image_id not in taken}
        picks |= {each: step.image_id for each, step in plan.settled().items() if step.selected_by == "model"}
        in_ready = {each for pair in plan.pairs if plan.outcome(pair) is None for each in pair.sentences}
        ready = {each: pick for each, pick in picks.items() if each in in_ready or self.ready.get(each) == pick}
        generated = [
            each for each in picks if (asked[each] is Supply.GENERATED if each in asked else each in self.generated)
        ]
        return Draft(dict(sorted(picks.items())), dict(sorted(ready.items())), sorted(generated))


_SAVED = TypeAdapter(Draft)


def read_draft(workspace: Workspace) -> Draft:
    """Where none was saved, the latest release has the picks of the ready pairs."""
    if workspace.draft.exists():
        return read_record(workspace.draft, _SAVED, "Delete it. The latest release then stands in for it.")
    for release in list_releases(workspace.releases)[-1:]:
        images = read_images(release)
        sides = ((row[f"sentence_{s}"], row[f"image_{s}_id"]) for row in read_labels(release, ITEMS) for s in "ab")
        picks = {sentence: image_id for sentence, image_id in sides if images[image_id]["selected_by"] == "model"}
        return Draft(picks, picks, [each for each, pick in picks.items() if images[pick]["origin"] == "generated"])
    return Draft()


def save_draft(draft: Draft, workspace: Workspace) -> None:
    write_if_changed(workspace.draft, _SAVED.dump_json(draft, indent=1))
