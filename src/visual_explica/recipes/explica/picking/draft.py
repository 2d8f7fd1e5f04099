"""What a model picked in the last build, so that the lead can change one picture and keep the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling, Supply
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.release.files import read_images, read_labels
from visual_explica.release.listing import list_releases
from visual_explica.workspace.folder import Workspace


@dataclass(frozen=True)
class Draft:
    """Holds the pictures that a model has picked.

    `picks` are image ids by sentence. `ready` are those of the picks that have been in a ready pair. `generated` names
    the sentences whose pick is a generated picture. `lost` has, for each ruling that stands, the picks that ended
    in the build that first applied it. They come back if the ruling is undone. They also come back if the lead gives
    the sentence its old picture by hand, and `given_back` names those rulings.
    """

    picks: Mapping[str, str] = field(default_factory=dict)
    ready: Mapping[str, str] = field(default_factory=dict)
    generated: Sequence[str] = ()
    lost: Mapping[str, "Draft"] = field(default_factory=dict)
    given_back: Sequence[str] = ()

    def restored(self, rulings: Sequence[Ruling]) -> "Draft":
        """Returns the draft with the picks back that were lost to rulings which are no longer in force.

        `rulings` are those that stand. A picture that one of them has given away or replaced does not come back.
        """
        standing = {_name(ruling) for ruling in rulings}
        newly_given_back = set(_given_back(rulings)).difference(self.given_back)
        ruled_on = {image_id for ruling in rulings for image_id in (ruling.image_id, ruling.replaced)}
        draft = self
        still_lost: dict[str, Draft] = {}
        for name, lost in reversed(list(self.lost.items())):  # The oldest comes last, and so has the last word.
            if name not in standing or name in newly_given_back:
                free = [sentence for sentence, image_id in lost.picks.items() if image_id not in ruled_on]
                draft = draft._with(lost._only(free))
            if name in standing:
                still_lost[name] = lost
            else:  # Undoing a later ruling must not bring back a pick that only this one had caused.
                still_lost = {later: its_lost._with(lost) for later, its_lost in still_lost.items()}
        return replace(draft, lost=dict(reversed(still_lost.items())))

    def _only(self, sentences: Collection[str]) -> "Draft":
        picks = {sentence: self.picks[sentence] for sentence in sentences}
        ready = {sentence: image_id for sentence, image_id in self.ready.items() if sentence in picks}
        return Draft(picks, ready, [sentence for sentence in self.generated if sentence in picks])

    def _with(self, other: "Draft") -> "Draft":
        """Returns these picks and the other's, which win where both have a sentence or a picture."""
        taken = set(other.picks.values())
        unaffected = [each for each, pick in self.picks.items() if each not in other.picks and pick not in taken]
        own = self._only(unaffected)
        return Draft({**own.picks, **other.picks}, {**own.ready, **other.ready}, [*own.generated, *other.generated])

    def after(self, plan: Plan, rulings: Sequence[Ruling] = ()) -> "Draft":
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
        ended = self._only([sentence for sentence, pick in self.picks.items() if picks.get(sentence) != pick])
        names = [_name(ruling) for ruling in rulings if ruling.sentence]
        lost = {name: self.lost.get(name, ended) for name in names}
        return Draft(picks, ready, generated, lost, _given_back(rulings))


def _name(ruling: Ruling) -> str:
    return f"{ruling.at.isoformat()} {ruling.sentence}"


def _given_back(rulings: Sequence[Ruling]) -> list[str]:
    """Names the rulings whose sentence a later one has given the very picture that they replaced."""
    names = []
    given_later = set()
    for ruling in reversed(rulings):
        if (ruling.sentence, ruling.replaced) in given_later:
            names.append(_name(ruling))
        if ruling.kind == "settle":
            given_later.add((ruling.sentence, ruling.image_id))
    return names


_SAVED = TypeAdapter(Draft)


def read_kept_draft(workspace: Workspace, log: PickLog) -> Draft | None:
    """Returns the picks that this build is to keep, or None if the lead has never ruled.

    Until then, a draft follows from its inputs alone. From then on, changing one picture must not change the others.
    """
    return read_draft(workspace).restored(log.rulings()) if log.all_rulings() else None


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
    write_if_changed(workspace.draft, _SAVED.dump_json(draft, indent=1, exclude_defaults=True))
