"""Sends a build's inquiries to a served or hosted model, through the client that `evaluate` uses."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Any

import anyio
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText, GenerateConfig, ModelOutput

from visual_explica.core.errors import InputError
from visual_explica.evaluation.asked_model import Answer, Inquiry, share_of_yes
from visual_explica.evaluation.asking import described, has_no_credit, open_model, outside_event_loop
from visual_explica.evaluation.model_output import reply_of
from visual_explica.evaluation.scoring import Reply, failed_reply

_AT_ONCE = 8
_TIMEOUT_SECONDS = 300
_MAX_FAILURES_IN_A_ROW = 3
_TOP_TOKENS = 5
_ABOUT_THE_INPUT = re.compile(r"image|picture|too (large|long)", re.IGNORECASE)


def ask_served_model(
    name: str,
    inquiries: Sequence[Inquiry],
    read_picture: Callable[[str], bytes],
    keep: Callable[[Inquiry, Answer], None],
    *,
    has_answered: bool,
) -> str | None:
    """Calls `keep` with each answer as it comes. Returns why some inquiries got none, or None if all got one.

    `has_answered` says that the model has answered such inquiries before.
    """
    session = _Session(name, read_picture, keep, has_answered=has_answered)
    outside_event_loop(lambda: anyio.run(session.ask_all, inquiries), on_interrupt=session.stop)
    if session.refusal:
        raise InputError(f"{name} refuses the credentials, or the account has no credit. {session.refusal}")
    return session.failure and f"{name} has failed. Build again later. {session.failure}"


class _Session:
    def __init__(
        self,
        name: str,
        read_picture: Callable[[str], bytes],
        keep: Callable[[Inquiry, Answer], None],
        *,
        has_answered: bool,
    ) -> None:
        self.failure: str | None = None
        self.refusal: str | None = None
        self._model = open_model(name, is_local=False, likelihood=False)
        self._read_picture = read_picture
        self._keep = keep
        self._failures_in_a_row = 0
        self._takes_options = True
        self._has_answered = has_answered

    def stop(self) -> None:
        self._failures_in_a_row = _MAX_FAILURES_IN_A_ROW

    async def ask_all(self, inquiries: Sequence[Inquiry]) -> None:
        """The first inquiry goes alone, so that a wrong key or an option that is refused costs only one."""
        waiting = iter(inquiries[1:])

        async def work() -> None:
            for inquiry in waiting:
                if not self.refusal and self._failures_in_a_row < _MAX_FAILURES_IN_A_ROW:
                    await self._ask(inquiry)

        await self._ask(inquiries[0])
        async with anyio.create_task_group() as workers:
            for _ in range(_AT_ONCE):
                workers.start_soon(work)

    async def _ask(self, inquiry: Inquiry) -> None:
        had_options = self._takes_options
        reply, output, status = await self._send(inquiry, with_options=had_options)
        if reply.is_failure and status in (400, 403, 422) and had_options and not has_no_credit(reply.error or ""):
            # Reasoning models, and some keys, take no temperature and give no log-probabilities.
            reply, output, status = await self._send(inquiry, with_options=False)
            if not reply.is_failure:
                self._takes_options = False
        if not reply.is_failure:
            self._has_answered = True
            self._failures_in_a_row = 0
            self._keep(inquiry, Answer(reply.text or "", _probability_of_yes(output) if inquiry.is_yes_or_no else None))
        elif status in (401, 402) or has_no_credit(reply.error or ""):
            self.refusal = reply.error
        elif status in (400, 413, 415, 422) and self._has_answered and _ABOUT_THE_INPUT.search(reply.error or ""):
            self._keep(inquiry, Answer(""))  # The model works, and will not take this one picture or prompt.
        else:
            self._failures_in_a_row += 1
            self.failure = reply.error

    async def _send(self, inquiry: Inquiry, *, with_options: bool) -> tuple[Reply, ModelOutput | None, object]:
        content: list[Content] = [ContentText(text=inquiry.prompt)]
        if inquiry.image_id:
            encoded = base64.b64encode(self._read_picture(inquiry.image_id)).decode()
            content.insert(0, ContentImage(image=f"data:image/jpeg;base64,{encoded}"))
        options: dict[str, Any] = {"temperature": 0} if with_options else {}
        if with_options and inquiry.is_yes_or_no:
            options |= {"logprobs": True, "top_logprobs": _TOP_TOKENS}
        # A sentence that gets no answer stays pending, so the next build is the retry.
        config = GenerateConfig(**options, max_retries=0, timeout=_TIMEOUT_SECONDS)
        try:
            output = await self._model.generate([ChatMessageUser(content=content)], config=config)
        except Exception as error:  # noqa: BLE001 - each provider has its own exception classes
            cause = error.__cause__ or error
            return failed_reply("", described(cause)[:300]), None, getattr(cause, "status_code", None)
        return reply_of("", output), output, None


def _probability_of_yes(output: ModelOutput | None) -> float | None:
    """Reads the reply's first token, if that is the answer and the server gave its alternatives."""
    log_probabilities = output.choices[0].logprobs if output and output.choices else None
    if not log_probabilities or not log_probabilities.content:
        return None
    first = log_probabilities.content[0]
    if share_of_yes([(first.token, 0)]) is None or not first.top_logprobs:
        return None
    return share_of_yes([(token.token, token.logprob) for token in first.top_logprobs])
