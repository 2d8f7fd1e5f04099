"""A model that helps a build, named as for `evaluate`. Every reply is stored, so that none is paid for twice."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.models import model_name
from visual_explica.core.progress import bar
from visual_explica.core.reasons import DRY_RUN
from visual_explica.evaluation.inquiries import Answer, Inquiry, share_of_yes
from visual_explica.pictures.decoder import decode
from visual_explica.workspace.store import Store

if TYPE_CHECKING:
    from visual_explica.evaluation.local_model import LocalModel
    from visual_explica.evaluation.local_text_model import LocalTextModel
    from visual_explica.evaluation.served_inquiries import ServedModel

LOCAL_PREFIX = re.compile("^(hf|transformers)/")

# Two scenes with their cast and setting can take over 200.
_MAX_LOCAL_TOKENS = 600


_ANSWER = TypeAdapter(Answer)


class AskedModel:
    """`setting` is the one that names the model. `read_picture` gives a picture as a JPEG. A `dry_run` asks nothing.

    Attributes:
        problem: Why some inquiries got no answer for now, if any did not.
        unasked: The inquiries that a dry run would have made.
    """

    def __init__(
        self, name: str, setting: str, store: Store, read_picture: Callable[[str], bytes], *, dry_run: bool = False
    ) -> None:
        self.name = name
        self.problem: str | None = None
        self.unasked: set[Inquiry] = set()
        self._setting = setting
        self._replies = store.table("replies", _ANSWER)
        self._read_picture = read_picture
        self._dry_run = dry_run
        self._tried: set[Inquiry] = set()

    def ask(self, inquiries: Sequence[Inquiry], task: str) -> dict[Inquiry, Answer]:
        """Returns the answers that can be had. `task` names the work on its progress bar."""
        answers = {}
        for inquiry in inquiries:
            answer = self._replies.get(self._key(inquiry))
            if answer:
                answers[inquiry] = answer
        missing = [each for each in dict.fromkeys(inquiries) if each not in answers and each not in self._tried]
        if missing and self._dry_run:
            self.unasked.update(missing)
            self.problem = DRY_RUN
        elif missing:
            self._tried.update(missing)
            with bar(task, len(missing)) as advance:

                def keep(inquiry: Inquiry, answer: Answer) -> None:
                    self._replies.put(self._key(inquiry), answer)
                    answers[inquiry] = answer
                    advance(1)

                self._ask_all(missing, keep)
        return answers

    def _key(self, inquiry: Inquiry) -> str:
        return permanent_key("answer", self.name, inquiry.prompt, inquiry.image_id).digest

    def _ask_all(self, inquiries: Sequence[Inquiry], keep: Callable[[Inquiry, Answer], None]) -> None:
        if LOCAL_PREFIX.match(self.name):
            for inquiry in inquiries:
                keep(inquiry, self._ask_locally(inquiry))
        else:
            self.problem = self._served.ask_all(inquiries, keep) or self.problem

    @cached_property
    def _served(self) -> "ServedModel":
        try:
            from visual_explica.evaluation.served_inquiries import ServedModel
        except ImportError as error:
            raise InputError(f"Asking {self.name} needs the eval extra: pip install 'visual-explica[eval]'") from error
        return ServedModel(self.name, self._setting, self._read_picture)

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


def credited_name(model: str) -> str:
    """Returns a model's name as results and cards give it: without a local model's prefix and folders."""
    return model_name(LOCAL_PREFIX.sub("", model))
