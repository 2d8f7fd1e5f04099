"""Label Studio's tasks and annotations, and the form by which a recipe fills and reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic

from pydantic import AwareDatetime, BaseModel, ValidationError

from visual_explica.annotation.log import AnswerT, Offer, OfferT
from visual_explica.core.templates import templates

# The package in the top-level annotations/ folder, which has all that people see in Label Studio.
SCREENS = "visual_explica_annotations"

# A new annotation's two times lie some 50 microseconds apart.
_SAME_MOMENT = timedelta(milliseconds=25)


User = int | dict[str, Any] | None


class Annotation(BaseModel):
    id: int
    completed_by: User = None
    updated_by: User = None
    was_cancelled: bool = False
    result: list[dict[str, Any]] | None = None
    lead_time: float | None = None
    created_at: AwareDatetime
    updated_at: AwareDatetime

    @property
    def answer_id(self) -> str:
        return _lasting_id(self.id, self.created_at)

    @property
    def is_edited(self) -> bool:
        return self.updated_at - self.created_at > _SAME_MOMENT

    @property
    def latest_id(self) -> str:
        """The id of the answer that it holds now. Anyone can edit a colleague's, and that is then their own answer."""
        editor = _number(self.updated_by)
        is_anothers = self.is_edited and editor not in (None, _number(self.completed_by))
        return f"{self.answer_id}/{editor}" if is_anothers else self.answer_id

    def values(self, control: str, field: str) -> list[str]:
        """The screen has other controls too, so results are chosen by name."""
        found = (result.get("value") for result in self.result or () if result.get("from_name") == control)
        held = (value.get(field) or [] for value in found if isinstance(value, dict))
        return [str(each) for values in held for each in (values if isinstance(values, list) else [values])]


class SavedDraft(BaseModel):
    """What someone has chosen and not submitted. With an `annotation`, it is a change to that answer."""

    user: str = ""
    annotation: int | None = None
    result: list[dict[str, Any]] | None = None
    updated_at: AwareDatetime


class StudioTask(BaseModel):
    """The task list and the JSON export share this form. Only `draft_exists` tells of other users' drafts."""

    id: int
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None
    data: dict[str, Any]
    annotations: list[Annotation] = []
    draft_exists: bool | None = None
    overlap: int = 1
    is_labeled: bool = False

    @property
    def task_id(self) -> str:
        return _lasting_id(self.id, self.created_at)

    @property
    def is_touched(self) -> bool:
        return bool(self.annotations or self.draft_exists)

    @property
    def answer_count(self) -> int:
        return sum(not each.was_cancelled for each in self.annotations)

    def has_overlap(self, overlap: int) -> bool:
        """Whether it is set to stay in the queue until it has that many answers, and no longer."""
        is_done = self.answer_count >= overlap
        return self.is_labeled == is_done and (is_done or self.overlap == overlap)


class Beside(BaseModel):
    """Something shown for context, which is not to be chosen."""

    text: str
    image_id: str | None = None


class Extras(BaseModel):
    """What a task shows besides its offer, and which may change while it is open.

    `note` tells the annotator why its subject is back. `hidden` are the pictures that are left out, and `taken`
    those that another subject has. `parent` is the picture of which the offered ones are edits. `cost_of_none` says
    what follows if none fits, and `left` about how many tasks the queue has from this one on.
    """

    note: str = ""
    beside: tuple[Beside, ...] = ()
    hidden: tuple[str, ...] = ()
    taken: tuple[str, ...] = ()
    parent: str | None = None
    cost_of_none: str = ""
    can_search: bool = True
    left: int | None = None

    @property
    def full_note(self) -> str:
        if self.left is None:
            return self.note
        return f"{self.note} ({'1 task' if self.left == 1 else f'About {self.left:,} tasks'} left for now)"

    def pictures(self, offer: Offer) -> list[str]:
        return [*offer.offered, *filter(None, (self.parent, *(each.image_id for each in self.beside)))]


@dataclass(frozen=True)
class Assignment(Generic[OfferT]):
    """An offer to be answered."""

    offer: OfferT
    extras: Extras


@dataclass(frozen=True)
class Form(Generic[OfferT, AnswerT]):
    """A screen, and what its answers mean.

    `role` titles the project, and is part of the mark by which it is found again. `screen` and `guidelines` are
    files in `annotations/`. `show` gives the data that the screen displays, from the addresses of the pictures that may
    be shown, and `columns` are those of its keys that the project's list has. `read` gives the fields of an answer that
    the annotator fills: `kind`, and those that the recipe adds.
    """

    role: str
    screen: str
    guidelines: str
    columns: Sequence[str]
    offer: type[OfferT]
    answer: type[AnswerT]
    read: Callable[[OfferT, Annotation], dict[str, Any]]
    show: Callable[[Assignment[OfferT], Mapping[str, str]], dict[str, Any]] = lambda *_: {}

    def render(self, template: str) -> str:
        """Returns the text of the screen or of the guidelines."""
        return templates(SCREENS, folder=".").get_template(template).render().strip()

    def offer_in(self, task: StudioTask) -> OfferT | None:
        """None for a task that someone else put in the project."""
        try:
            return self.offer.model_validate(task.data.get("offer"))
        except ValidationError:
            return None


def _number(user: User) -> int | None:
    return user.get("id") if isinstance(user, dict) else user


def _lasting_id(number: int, created_at: datetime) -> str:
    """A new server starts counting from 1 again."""
    return f"{number}@{int(created_at.timestamp())}"
