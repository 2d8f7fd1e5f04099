"""A model that helps a build, named as for `evaluate`. Every reply is stored, so that none is paid for twice."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.models import model_name
from visual_explica.core.progress import bar
from visual_explica.core.reasons import DRY_RUN
from visual_explica.evaluation.reading.reply_text import final_text
from visual_explica.pictures.decoder import decode

if TYPE_CHECKING:
    from visual_explica.evaluation.local_model import LocalModel
    from visual_explica.evaluation.local_text_model import LocalTextModel

LOCAL_PREFIX = re.compile("^(hf|transformers)/")

_MAX_LOCAL_TOKENS = 200


@dataclass(frozen=True)
class Inquiry:
    """A prompt, perhaps about one picture. For a question that `is_yes_or_no`, the probability of "yes" is wanted."""

    prompt: str
    image_id: str | None = None
    is_yes_or_no: bool = False


@dataclass(frozen=True)
class Answer:
    """`text` is empty if the model declined. `yes` is the probability of "yes", where the model gives one."""

    text: str
    yes: float | None = None

    @property
    def agreement(self) -> float:
        """Returns the probability of "yes", or else 1 for a reply that says so and 0 for any other."""
        if self.yes is not None:
            return self.yes
        words = set(re.findall(r"\b(?:yes|no)\b", final_text(self.text).casefold()[:80]))
        opens_with_yes = re.match(r"\W*(?:answer\W*)?yes\b", final_text(self.text), re.IGNORECASE)
        return float(bool(opens_with_yes) or words == {"yes"})


_ANSWER = TypeAdapter(Answer)


class AskedModel:
    """`read_picture` gives a picture as a JPEG. In a `dry_run` nothing is asked.

    Attributes:
        problem: Why some inquiries got no answer for now, if any did not.
        unasked: The inquiries that a dry run would have made.
    """

    def __init__(self, name: str, store: Cache, read_picture: Callable[[str], bytes], *, dry_run: bool = False) -> None:
        self.name = name
        self.problem: str | None = None
        self.unasked: set[Inquiry] = set()
        self._store = store
        self._read_picture = read_picture
        self._dry_run = dry_run

    def ask(self, inquiries: Sequence[Inquiry], task: str) -> dict[Inquiry, Answer]:
        """Returns the answers that can be had. `task` names the work on its progress bar."""
        missing = [inquiry for inquiry in dict.fromkeys(inquiries) if self._store.get(self._key(inquiry)) is None]
        if missing and self._dry_run:
            self.unasked.update(missing)
            self.problem = DRY_RUN
        elif missing and not self.problem:
            with bar(task, len(missing)) as advance:

                def keep(inquiry: Inquiry, answer: Answer) -> None:
                    self._store.put(self._key(inquiry), _ANSWER.dump_json(answer))
                    advance(1)

                self._ask_all(missing, keep, has_answered=len(missing) < len(set(inquiries)))
        stored = {inquiry: self._store.get(self._key(inquiry)) for inquiry in inquiries}
        return {inquiry: _ANSWER.validate_json(data) for inquiry, data in stored.items() if data}

    def _key(self, inquiry: Inquiry) -> Key:
        return permanent_key("answer", self.name, inquiry.prompt, inquiry.image_id)

    def _ask_all(
        self, inquiries: Sequence[Inquiry], keep: Callable[[Inquiry, Answer], None], *, has_answered: bool
    ) -> None:
        if LOCAL_PREFIX.match(self.name):
            for inquiry in inquiries:
                keep(inquiry, self._ask_locally(inquiry))
            return
        try:
            from visual_explica.evaluation.served_model import ask_served_model
        except ImportError as error:
            raise InputError(f"Asking {self.name} needs the eval extra: pip install 'visual-explica[eval]'") from error
        self.problem = ask_served_model(self.name, inquiries, self._read_picture, keep, has_answered=has_answered)

    def _ask_locally(self, inquiry: Inquiry) -> Answer:
        from visual_explica.evaluation.local_model import LocalModel

        model = self._local
        if not isinstance(model, LocalModel):
            if inquiry.image_id:
                raise InputError(f"{self.name} takes no pictures. Name a vision model.")
            return Answer(model.reply(inquiry.prompt, _MAX_LOCAL_TOKENS))
        images = [decode(self._read_picture(inquiry.image_id))] if inquiry.image_id else []
        if not inquiry.is_yes_or_no:
            text, _ = model.reply(images, inquiry.prompt, temperature=0, max_tokens=_MAX_LOCAL_TOKENS, seed=0)
            return Answer(text)
        scores = model.log_likelihoods(images, inquiry.prompt, ("Yes", "No"))
        yes = share_of_yes(list(scores.items()))
        return Answer("Yes" if scores["Yes"] > scores["No"] else "No", yes)

    @cached_property
    def _local(self) -> "LocalModel | LocalTextModel":
        from visual_explica.evaluation.local_model import LocalModel
        from visual_explica.evaluation.local_text_model import LocalTextModel, takes_pictures

        name = LOCAL_PREFIX.sub("", self.name)
        # A build asks about thousands of pictures, and tiles would take up to 17 times as long. It reports no score.
        return LocalModel(name, image_splitting=False) if takes_pictures(name) else LocalTextModel(name)


def share_of_yes(log_probabilities: Sequence[tuple[str, float]]) -> float | None:
    """Returns the probability of "yes" among the tokens that spell yes or no, or None if none does."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, log_probability in log_probabilities:
        word = token.strip(" \n*.\u2581\u0120").casefold()
        if word in mass:
            mass[word] += math.exp(log_probability)
    total = mass["yes"] + mass["no"]
    return mass["yes"] / total if total else None


def credited_name(model: str) -> str:
    """Returns a model's name as results and cards give it: without a local model's prefix and folders."""
    return model_name(LOCAL_PREFIX.sub("", model))
