"""The replies that one model has given, so that none is paid for twice and no failure is kept for an answer."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from inspect_ai.log import read_eval_log
from pydantic import TypeAdapter, ValidationError

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.files import digest
from visual_explica.evaluation.requests import Request, Wording
from visual_explica.evaluation.results.folder import Run
from visual_explica.evaluation.scoring import UNRECORDED, Reply
from visual_explica.evaluation.tasks import Task

log = logging.getLogger(__name__)

_REPLY = TypeAdapter(Reply)


class ModelIdentity(NamedTuple):
    """Tells one model from another in the keys of stored replies, so its fields and their order must stay.

    The name is not enough: a checkpoint may be trained again in its folder, and a served name may move to another
    server.
    """

    name: str
    likelihood: bool
    revision: str | None
    server: str | None

    @property
    def source(self) -> str:
        """The short hash by which the results know this model's runs."""
        return digest(self)[:6]


class StoredReplies:
    """One model's replies to one task. They are in `store` as they arrive, and in the results' replies/ folders.

    `folder` is that of this release's results. `is_outdated` says whether a request was put to this model wrongly by
    the versions that recorded no finish reason.
    """

    def __init__(
        self,
        folder: Path,
        store: Cache,
        task: Task,
        *,
        identity: ModelIdentity,
        max_tokens: int | None,
        is_outdated: Callable[[Request], bool],
    ) -> None:
        self._folder = folder
        self._root = folder.parent
        self._store = store
        self._task = task
        self._identity = identity
        self._max_tokens = max_tokens
        self._is_outdated = is_outdated

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Has a second command that asks this model the same task wait, and then find the first one's replies."""
        folder = self._root / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / digest(self._identity, self._task.name, self._max_tokens)[:16])
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Another command is asking this model %s. Waiting for its replies.", self._task.name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def find(self, requests: Sequence[Request], wording: Wording) -> dict[str, Reply]:
        """Returns the replies that there are to these requests, by the requests' names."""
        replies = {}
        unmarked: Mapping[str, Reply] | None = None
        for request in requests:
            key = self._key(request)
            stored = self._store.get(key)
            reply = _REPLY.validate_json(stored) if stored else self._in_runs.get(key.digest)
            if reply is None:
                if unmarked is None:
                    unmarked = self._in_runs_without_keys(requests, wording)
                reply = unmarked.get(request.name)
            if reply and self._is_sound(reply, request):
                # The same question may have been stored for a row with another key.
                finish_reason = reply.finish_reason or UNRECORDED
                replies[request.name] = replace(
                    reply, key=request.row["key"], request=key.digest, finish_reason=finish_reason
                )
        return replies

    def add(self, request: Request, reply: Reply) -> Reply:
        """Stores the reply, unless it is a failure, which a later run asks for again. Returns it with its key."""
        key = self._key(request)
        reply = replace(reply, request=key.digest)
        if not reply.is_failure:
            self._store.put(key, _REPLY.dump_json(reply))
        return reply

    def _key(self, request: Request) -> Key:
        pictures = [path.name for path in request.pictures]
        return permanent_key("reply", self._identity, self._max_tokens, request.prompt, pictures, request.temperature)

    def _is_sound(self, reply: Reply, request: Request) -> bool:
        """A reply without a finish reason was stored unchecked, and may be a server's failure."""
        if reply.finish_reason:
            return True
        if self._is_outdated(request):
            return False
        if reply.stop or self._identity.server is None:
            return reply.text is not None or bool(reply.stop)
        answer = (reply.text or "").rpartition("</think>")[2].strip()
        return bool(answer) and (request.prompt, answer) not in self._broken_off

    @cached_property
    def _broken_off(self) -> set[tuple[str, str]]:
        """The prompt and the text of each reply that Inspect's logs show to have ended for an unknown reason."""
        found = set()
        for path in self._root.glob(f"*/logs/{self._task.name}*/*.eval"):
            with suppress(OSError, ValueError, KeyError):
                eval_log = read_eval_log(path, resolve_attachments=True)
                if eval_log.eval.model != self._identity.name:
                    continue
                for sample in eval_log.samples or ():
                    if sample.output.choices and sample.output.stop_reason == "unknown":
                        found.add((sample.messages[0].text, sample.output.completion.strip()))
        return found

    @cached_property
    def _in_runs(self) -> dict[str, Reply]:
        """The replies in this model's runs on any release, by their keys. They outlast a deleted store."""
        replies = (reply for run in self._runs(self._root.glob("*/")) for reply in run.replies)
        return {reply.request: reply for reply in replies if reply.request and not reply.is_failure}

    def _in_runs_without_keys(self, requests: Sequence[Request], wording: Wording) -> dict[str, Reply]:
        """Returns the replies of this release's runs that recorded no keys, by the names of the requests.

        Such a run has a row's replies in the order of the temperatures, which tells them apart if none is missing.
        """
        names_by_row = defaultdict(list)
        for request in requests:
            names_by_row[request.row["key"]].append(request.name)
        found: dict[str, Reply] = {}
        for run in self._runs([self._folder]):
            if (run.template, run.max_tokens) != (wording.template, self._max_tokens):
                continue
            replies_by_row = defaultdict(list)
            for reply in run.replies:
                if not reply.request:
                    replies_by_row[reply.key].append(reply)
            for row_key, replies in replies_by_row.items():
                if len(replies) == len(names_by_row[row_key]):
                    found |= zip(names_by_row[row_key], replies, strict=True)
        return found

    def _runs(self, folders: Iterable[Path]) -> Iterator[Run]:
        for folder in folders:
            for path in sorted(folder.glob(f"replies/{self._task.name}-*.json")):
                with suppress(ValidationError):  # Writing the results names a damaged file.
                    run = Run.model_validate_json(path.read_bytes())
                    if run.source == self._identity.source and run.base_model:
                        yield run
