"""A chronology plan as the lead sees it: a card for each picture."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core import reasons
from visual_explica.core.reasons import Reason
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State, is_as_kept
from visual_explica.recipes.chronology.checking.decisions import CheckLog, CheckRuling
from visual_explica.recipes.chronology.reasons import MEANINGS, Omission
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.counting import count_plan
from visual_explica.recipes.chronology.steps.planning import Plan
from visual_explica.recipes.shared.board import Board, Look, RulingView
from visual_explica.release.files import read_images
from visual_explica.release.tables import TEST
from visual_explica.report.changes import Standing
from visual_explica.report.pages import Remedy, most_promising, pending_remedies

# The report shows this many pictures of each group. Each one is copied into the workspace, with a preview.
_MAX_SHOWN = 1000
_ORDER = (State.NEEDS_LEAD, Omission.DOUBTFUL_DATE, State.BLOCKED, State.WAITING)
_WAITS = {
    State.NEEDS_LEAD: "it needs a decision of yours",
    State.BLOCKED: "it cannot be had for now",
    State.WAITING: "it waits for annotators",
}


class ChronologyBoard(Board):
    package = "visual_explica.recipes.chronology"
    noun = "picture"
    ready_word = "kept"
    other_content = "another date"
    more_work = "A build has yet to compare it with the others, and leaves it out if it is a copy."
    meanings = reasons.MEANINGS | MEANINGS | _WAITS
    states = tuple(State)
    limit = _MAX_SHOWN

    log: CheckLog

    def __init__(self, plan: Plan, log: CheckLog, config: ChronologyConfig) -> None:
        self.plan = plan
        self.log = log
        self.checks = {check.picture.image_id: check for check in plan.checks}
        self._config = config

    @cached_property
    def standings(self) -> Mapping[str, Standing]:
        return {
            image_id: _standing(image_id, check.picture.dating.text, is_ready=check.state is State.KEPT)
            for image_id, check in self.checks.items()
        }

    @cached_property
    def releasable(self) -> Mapping[str, Standing]:
        """A release has only the pictures that are in some item."""
        used = self.plan.sample.used_image_ids()
        return {key: standing._replace(is_ready=key in used) for key, standing in self.standings.items()}

    @staticmethod
    def released(release: Path) -> Mapping[str, Standing]:
        return {
            image_id: _standing(image_id, row["date"], is_ready=True) for image_id, row in read_images(release).items()
        }

    @cached_property
    def groups(self) -> dict[str, list[PictureCheck]]:
        """The groups that have pictures. Those that need a person come first, and the kept pictures last."""

        def place(check: PictureCheck) -> tuple[bool, str, str]:
            return check.state is State.KEPT, check.picture.category, check.picture.title

        groups: dict[str, list[PictureCheck]] = {name: [] for name in _ORDER}
        for check in sorted(self.plan.checks, key=place):
            groups.setdefault(self.group_of(check), []).append(check)
        return {name: group for name, group in groups.items() if group}

    @cached_property
    def causes(self) -> Counter[str]:
        return Counter({name: len(group) for name, group in self.groups.items() if name != State.KEPT})

    @cached_property
    def reported(self) -> Collection[str]:
        """Copies of a banned picture are not shown either."""
        return {key for key, check in self.checks.items() if check.is_reported or check.reason is Omission.BANNED}

    @cached_property
    def latest_rulings(self) -> dict[str, CheckRuling]:
        return {ruling.image_id: ruling for ruling in self.log.rulings()}

    @cached_property
    def names(self) -> dict[str, str]:
        return pseudonyms(self.log.decisions)

    @cached_property
    def looks(self) -> Mapping[str, tuple[Look, datetime]]:
        """Giving a picture a date is a look at it too."""
        looks = {}
        for image_id, ruling in self.latest_rulings.items():
            check = self.checks.get(image_id)
            if check and ruling.kind == "exclude":
                looks[image_id] = (Look.DROPPED, ruling.at)
            elif check and ruling.kind in ("confirm", "settle"):
                is_kept = ruling.kind == "settle" or is_as_kept(ruling, check)
                looks[image_id] = (Look.KEPT if is_kept else Look.CHANGED, ruling.at)
        return looks

    @property
    def due(self) -> Collection[object]:
        return self.plan.due

    def shown_ids(self) -> list[str]:
        """Returns the pictures that the report shows."""
        shown = [check for group in self.groups.values() for check in group[:_MAX_SHOWN]]
        return [check.picture.image_id for check in shown if check.reason is not Omission.BANNED]

    @staticmethod
    def group_of(check: PictureCheck) -> str:
        return check.reason if check.reason and check.state is State.EXCLUDED else check.state

    def why_not(self, key: str) -> str:
        if key not in self.checks:
            return "it has left the collection"
        group = self.group_of(self.checks[key])
        return "it is in no item" if group == State.KEPT else self.meanings.get(group, group)

    def recount(self, status: ChronologyStatus) -> ChronologyStatus:
        counts = count_plan(self.plan, self._config)
        review = status.review.model_copy(update={"mode": self._config.review.mode})
        return status.model_copy(
            update={name: getattr(counts, name) for name in counts.model_fields_set} | {"review": review}
        )

    def remedies(self, status: ChronologyStatus) -> list[Remedy]:
        return _remedies(self.causes, status)

    def card_state(self, key: str) -> object:
        return self.checks[key], self.latest_rulings.get(key), self.plan.sample.pictures.get(key)

    def doubt(self, key: str) -> tuple[bool, bool, int]:
        """Unchecked pictures come first, those in items before the others, and each by how vague its date is."""
        check = self.checks[key]
        span = check.picture.dating.span
        return bool(check.checkers), not self.releasable[key].is_ready, span.first - span.last if span else 0

    def rulings(self) -> list[RulingView]:
        standing = set(self.log.rulings())
        views = []
        for ruling in self.log.all_rulings():
            check = self.checks.get(ruling.image_id)
            texts = [check.picture.title] if check else []
            if ruling.kind != "undo":
                pictures = [(ruling.image_id, ruling.image_id[:12])]
                views.append(
                    RulingView(ruling.at, ruling.in_words(), texts, pictures, ruling in standing, ruling.kind != "ban")
                )
        return views

    def side_effects(self, after: "ChronologyBoard") -> Iterator[str]:
        """Yields how many items each task loses and gains."""
        for split, by_task in self.plan.sample.items.items():
            for kind, items in by_task.items():
                before = {item.item_id for item in items}
                now = {item.item_id for item in after.plan.sample.items[split][kind]}
                if before != now:
                    task = f"The task {kind}" if split == TEST else f"The {split} split of {kind}"
                    yield f"{task} loses {len(before - now):,} and gains {len(now - before):,}, for {len(now):,} items."


def _standing(image_id: str, date: str, *, is_ready: bool) -> Standing:
    return Standing(f"Picture {image_id[:12]}", is_ready, (date,), (image_id,))


def _remedies(causes: Counter[str], status: ChronologyStatus) -> list[Remedy]:
    remedies = [
        *pending_remedies(
            waiting=causes[State.WAITING],
            needs_lead=causes[State.NEEDS_LEAD],
            blocked=causes[State.BLOCKED],
            has_project=bool(status.label_studio_url),
        ),
        Remedy(
            causes[Omission.DOUBTFUL_DATE],
            "Date the doubtful pictures below, or have people check.",
            "build",
            ("--review", "label-studio"),
        ),
        Remedy(causes[Omission.NO_DATE], "Give the undated pictures dates in their table.", "build"),
        Remedy(
            causes[Reason.VISIBLE_DATE],
            "If OCR is wrong about a category's dates, spare it.",
            "build",
            ("--set", 'screening.allow_dates_in=["CATEGORY"]'),
        ),
        Remedy(causes[Reason.TOO_SMALL], "Admit smaller pictures.", "build", ("--set", "screening.min_side=PIXELS")),
    ]
    best = most_promising(remedies)
    if not status.pending:
        best += [Remedy(0, line) for line in status.missing_tasks()]
    return best
