"""What a model picked in the last build, so that the lead can change one picture and keep the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.release.files import read_images, read_labels
from visual_explica.release.versions import list_releases


@dataclass(frozen=True)
class Draft:
    """`picks` are image ids by sentence. `ready` are those of them that have been in a ready pair."""

    picks: Mapping[str, str] = field(default_factory=dict)
    ready: Mapping[str, str] = field(default_factory=dict)

    def after(self, plan: Plan) -> "Draft":
        """A sentence that the model was not asked about, as in an outage, keeps what it had."""
        asked = {ask.offer.sentence for ask in plan.drafted}
        picks = {each: image_id for each, image_id in self.picks.items() if each in plan.steps and each not in asked}
        picks |= {each: step.image_id for each, step in plan.settled().items() if step.selected_by == "model"}
        in_ready = {each for pair in plan.pairs if plan.outcome(pair) is None for each in pair.sentences}
        ready = {each: pick for each, pick in picks.items() if each in in_ready or self.ready.get(each) == pick}
        return Draft(dict(sorted(picks.items())), dict(sorted(ready.items())))


_SAVED = TypeAdapter(Draft)


def read_draft(workspace: Workspace) -> Draft:
    """Where none was saved, the latest release has the picks of the ready pairs."""
    if workspace.draft.exists():
        return read_record(workspace.draft, _SAVED, "Delete it. The latest release then stands in for it.")
    for release in list_releases(workspace.releases)[-1:]:
        by_model = {image_id for image_id, row in read_images(release).items() if row["selected_by"] == "model"}
        sides = ((row[f"sentence_{s}"], row[f"image_{s}_id"]) for row in read_labels(release, ITEMS) for s in "ab")
        picks = {sentence: image_id for sentence, image_id in sides if image_id in by_model}
        return Draft(picks, picks)
    return Draft()


def save_draft(draft: Draft, workspace: Workspace) -> None:
    write_if_changed(workspace.draft, _SAVED.dump_json(draft, indent=1))
