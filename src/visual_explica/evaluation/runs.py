"""Runs a model on tasks, and never pays twice for a reply."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from inspect_ai.log import read_eval_log
from inspect_ai.model import Model
from PIL import Image
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.core.models import content_revision, public_name
from visual_explica.evaluation.asking import Limits, ask_model, open_model, reply_of
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.requests import DEFAULT_WORDING, Request, Wording, list_requests
from visual_explica.evaluation.results.folder import Results, Run, ScoredRun
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task

_LOCAL = re.compile("^(hf|transformers)/")
_REPLY = TypeAdapter(Reply)
# What the large providers charge, roughly.
_CHARACTERS_PER_TOKEN, _PIXELS_PER_TOKEN = 4, 750


@dataclass(frozen=True)
class Estimate:
    """The tokens are those of the `new` requests."""

    requests: int
    new: int
    tokens: int
    example: Request


class Evaluation:
    """`store` holds the replies for every release that has results in one place."""

    def __init__(
        self, results: Results, store: Cache, model: str, limit: int | None, likelihood: bool, limits: Limits
    ) -> None:
        self._results = results
        self._store = store
        self._given_name = model
        self._limit = limit
        self._likelihood = likelihood
        self._is_local = bool(_LOCAL.match(model))
        # A model in this process cannot be interrupted, and answers one question at a time.
        self._limits = replace(limits, seconds=None, at_once=1) if self._is_local else limits
        name = _LOCAL.sub("", model)
        self._name = str(Path(name).resolve()) if self._is_local and Path(name).is_dir() else name
        if likelihood and not self._is_local:
            raise InputError(
                "--likelihood needs a local model, named as in transformers/HuggingFaceTB/SmolVLM-256M-Instruct."
            )

    def estimate(self, task: Task, wording: Wording) -> Estimate:
        """It needs no key. Without one, a provider's stored replies cannot be told from another's."""
        new = requests = self._requests(task, wording)
        with suppress(InputError):
            new = [each for each in requests if not self._stored(each)]
        tokens = sum(len(each.prompt) for each in new) / _CHARACTERS_PER_TOKEN
        for path in (path for each in new for path in each.pictures):
            with Image.open(path) as picture:
                tokens += picture.width * picture.height / _PIXELS_PER_TOKEN
        return Estimate(len(requests), len(new), round(tokens), requests[0])

    def run(self, task: Task, wording: Wording) -> ScoredRun:
        """What has been answered is kept also if the run has to stop."""
        requests, problem = self._requests(task, wording), None
        replies = {each.name: reply for each in requests if (reply := self._stored(each))}

        def keep(request: Request, reply: Reply) -> None:
            replies[request.name] = reply
            self._keep(request, reply)

        if new := [each for each in requests if each.name not in replies]:
            problem = ask_model(self._model, task, new, self._limits, self._results.folder / "logs" / task.name, keep)
        given = [replies[each.name] for each in requests if each.name in replies]
        if all(reply.text is None and not reply.stop for reply in given):
            first = "".join(reply.error or "" for reply in given[:1])
            raise problem or ServiceError(f"Every request to {self._given_name} failed. The first error: {first}")
        entry = self._results.add(task, self._record(task, wording, given))
        if problem:
            raise problem
        return entry

    def _record(self, task: Task, wording: Wording, replies: list[Reply]) -> Run:
        notes = ["likelihood"] * self._likelihood + [f"{self._limit} items"] * bool(self._limit)
        notes += [f"prompt {wording.name}"] * (wording.name != DEFAULT_WORDING)
        label = public_name(self._name) + (f" ({', '.join(notes)})" if notes else "")
        source = digest(self._identity)[:6]
        return Run(
            task=task.name,
            model=f"{label} [{source}]" if Path(self._name).is_absolute() else label,
            source=source,
            base_model=public_name(self._name),
            prompt=wording.name,
            template=wording.template,
            max_tokens=self._limits.max_tokens,
            replies=replies,
        )

    def _requests(self, task: Task, wording: Wording) -> list[Request]:
        release = self._results.release
        return list_requests(release, task, task_rows(release, task, self._limit), wording, direct=self._likelihood)

    @cached_property
    def _model(self) -> Model:
        return open_model(self._name, is_local=self._is_local, likelihood=self._likelihood)

    @cached_property
    def _identity(self) -> tuple[str, bool, str | None, str | None]:
        """A checkpoint may be trained again in its folder, and a served name may move to another server."""
        return public_name(self._name), self._likelihood, content_revision(self._name, self._store), self._server

    @property
    def _server(self) -> str | None:
        """A provider's client may have taken its address from the environment."""
        if self._is_local:
            return None
        api = self._model.api
        return str(getattr(getattr(api, "client", None), "base_url", None) or api.base_url or "the provider's own")

    def _key(self, request: Request) -> object:
        shown = [path.name for path in request.pictures]
        return "reply", self._identity, self._limits.max_tokens, request.prompt, shown, request.temperature

    def _keep(self, request: Request, reply: Reply) -> None:
        if reply.text is not None or reply.stop:
            self._store.put(self._key(request), _REPLY.dump_json(reply))

    def _stored(self, request: Request) -> Reply | None:
        stored = self._store.get(self._key(request))
        return replace(_REPLY.validate_json(stored), key=request.row["key"]) if stored else None

    def adopt_logs(self, task: Task) -> None:
        """Results without a store have their replies in Inspect's logs, in a folder named for the run's settings."""
        for path in sorted(self._results.folder.parent.glob(f"*/logs/{task.name}-*/*.eval")):
            with suppress(ExplainedError, OSError, ValueError, KeyError):
                if not self._store.get(seen := ("log", path.name, self._identity, self._limits.max_tokens)):
                    self._adopt(task, path)
                    self._store.put(seen, b"read")

    def _adopt(self, task: Task, path: Path) -> None:
        """A log lacks its pictures, so they come from the release that it was made on, if that is still there."""
        arguments = read_eval_log(path, header_only=True).eval.task_args
        limit, is_ours = arguments.get("items"), path.is_relative_to(self._results.folder)
        address = None if self._is_local else self._model.api.base_url
        settings = digest(
            self._given_name, limit, self._likelihood, self._limits.max_tokens, self._identity[2], address
        )
        release = self._results.release if is_ours else Path(arguments["release"])
        if path.parent.name.endswith(settings[:12]) and Results(release, path.parents[3]).folder == path.parents[2]:
            requests = list_requests(release, task, task_rows(release, task), Wording(), direct=self._likelihood)
            by_name = {request.name: request for request in requests}
            for sample in (each for each in read_eval_log(path).samples or () if not each.error):
                self._keep(by_name[str(sample.id)], reply_of("", sample.output))
