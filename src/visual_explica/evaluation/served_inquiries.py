"""Puts a build's inquiries to a served or hosted model, several at once."""

import base64
from collections.abc import Callable, Sequence
from functools import partial

import anyio
from inspect_ai.log import Transcript
from inspect_ai.log._transcript import init_transcript
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText

from visual_explica.core.errors import ExplainedError
from visual_explica.evaluation.inquiries import Answer, Inquiry, check_reply, judgement_of
from visual_explica.services.failures import PostponedError, RefusedError
from visual_explica.services.model_client import ModelClient, open_model, outside_event_loop, provider_of
from visual_explica.services.policy import Service

_AT_ONCE = 8
_TIMEOUT_SECONDS = 300
_MAX_OTHER_CAUSES = 2


class ServedModel:
    """`setting` is the one that names the model, and `read_picture` gives a picture as a JPEG."""

    def __init__(self, name: str, setting: str, read_picture: Callable[[str], bytes]) -> None:
        self._name = name
        self._read_picture = read_picture
        self._service = Service.kept(provider_of(open_model(name), setting), at_once=_AT_ONCE)

    def ask_all(self, inquiries: Sequence[Inquiry], keep: Callable[[Inquiry, Answer], None]) -> str | None:
        """Calls `keep` with each answer as it comes. Returns why some inquiries got none, or None if all got one."""
        # A provider's connections belong to one event loop, so each call opens the model anew.
        client = ModelClient(open_model(self._name), self._service, seconds=_TIMEOUT_SECONDS, needs_whole_replies=True)
        waiting = list(reversed(inquiries))
        postponements: list[PostponedError] = []
        stops: list[Exception] = []

        async def work() -> None:
            while waiting:
                inquiry = waiting.pop()
                try:
                    keep(inquiry, await self._ask(client, inquiry))
                except PostponedError as error:
                    postponements.append(error)
                    if self._service.is_resting:
                        waiting.clear()
                except (ExplainedError, OSError) as error:  # The requests under way may be paid for, so they go on.
                    stops.append(error)
                    waiting.clear()

        async def work_together() -> None:
            async with anyio.create_task_group() as workers:
                for _ in range(_AT_ONCE):
                    workers.start_soon(work)

        outside_event_loop(lambda: anyio.run(work_together), on_interrupt=waiting.clear)
        if stops:
            raise stops[0]
        if not postponements:
            return None
        others = [error.cause for error in postponements if error.cause != postponements[-1].cause]
        return " ".join([*list(dict.fromkeys(others))[:_MAX_OTHER_CAUSES], str(postponements[-1])])

    async def _ask(self, client: ModelClient, inquiry: Inquiry) -> Answer:
        content: list[Content] = [ContentText(text=inquiry.prompt)]
        if inquiry.image_id:
            encoded = base64.b64encode(self._read_picture(inquiry.image_id)).decode()
            content.insert(0, ContentImage(image=f"data:image/jpeg;base64,{encoded}"))
        # Outside an evaluation, Inspect keeps the raw exchange only in a transcript that is made for it.
        init_transcript(Transcript(log_model_api=True))
        try:
            completion = await client.ask(
                [ChatMessageUser(content=content)],
                temperature=0,
                with_probabilities=inquiry.is_yes_or_no,
                check=partial(check_reply, inquiry),
            )
        except RefusedError as refusal:
            return Answer("", refusal=str(refusal))
        if inquiry.is_yes_or_no:
            return judgement_of(completion.text, completion.first_tokens)
        return Answer(completion.text)
