"""Runs a model on tasks, and stores each reply so that none is paid for twice."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from inspect_ai.log import read_eval_log
from inspect_ai.model import Model
from PIL import Image
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.core.models import content_revision, public_name
from visual_explica.evaluation.asking import Limits, ask_model, open_model, reply_of
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.requests import DEFAULT_WORDING, Request, Wording, list_requests
from visual_explica.evaluation.results.folder import Results, Run, ScoredRun
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task

_LOCAL_PREFIX = re.compile("^(hf|transformers)/")
_REPLY = TypeAdapter(Reply)
# This is roughly how the large providers count tokens.
_CHARACTERS_PER_TOKEN = 4
_PIXELS_PER_TOKEN = 750


@dataclass(frozen=True)
class Estimate:
    """An estimate says what a run would send.

    Of all its `requests`, `new` have no stored reply. `tokens` counts the prompts and pictures of the new ones.
    """

    requests: int
    new: int
    tokens: int
    example: Request


class _ModelIdentity(NamedTuple):
    """Tells one model from another in the keys of stored replies, so its fields and their order must stay.

    The name is not enough: a checkpoint may be trained again in its folder, and a served name may move to another
    server.
    """

    name: str
    likelihood: bool
    revision: str | None
    server: str | None


class Evaluation:
    """Runs one model on a release's tasks, and adds each run to `results`.

    `store` holds the replies for all releases whose results share a root folder. `limit` is the most items to ask of
    each task. With `likelihood`, a local model answers with its likeliest option.
    """

    def __init__(
        self, results: Results, store: Cache, model: str, *, limit: int | None, likelihood: bool, limits: Limits
    ) -> None:
        self._results = results
        self._store = store
        self._given_name = model
        self._item_limit = limit
        self._likelihood = likelihood
        self._is_local = bool(_LOCAL_PREFIX.match(model))
        # A model in this process cannot be interrupted, and answers one question at a time.
        self._limits = replace(limits, seconds=None, at_once=1) if self._is_local else limits
        self._name = _LOCAL_PREFIX.sub("", model)
        if self._is_local and Path(self._name).is_dir():
            self._name = str(Path(self._name).resolve())
        if likelihood and not self._is_local:
            raise InputError(
                "--likelihood needs a local model, named as in transformers/HuggingFaceTB/SmolVLM-256M-Instruct."
            )

    def estimate(self, task: Task, wording: Wording) -> Estimate:
        """Returns what `run` would send, and sends nothing.

        It needs no API key. Without one, though, one provider's stored replies cannot be told from another's, so every
        request counts as new.
        """
        requests = self._requests(task, wording)
        try:
            new = [request for request in requests if not self._stored_reply(request)]
        except InputError:
            new = requests
        tokens = sum(len(request.prompt) for request in new) / _CHARACTERS_PER_TOKEN
        for request in new:
            for path in request.pictures:
                with Image.open(path) as picture:
                    tokens += picture.width * picture.height / _PIXELS_PER_TOKEN
        return Estimate(requests=len(requests), new=len(new), tokens=round(tokens), example=requests[0])

    def run(self, task: Task, wording: Wording) -> ScoredRun:
        """Sends the requests that have no stored reply, adds the run to the results, and returns it with its scores.

        If the run has to stop, what has been answered is still kept, and then the error is raised.
        """
        requests = self._requests(task, wording)
        replies_by_name = {}
        for request in requests:
            stored = self._stored_reply(request)
            if stored:
                replies_by_name[request.name] = stored

        def on_reply(request: Request, reply: Reply) -> None:
            replies_by_name[request.name] = reply
            self._store_reply(request, reply)

        new = [request for request in requests if request.name not in replies_by_name]
        error = None
        if new:
            log_folder = self._results.folder / "logs" / task.name
            error = ask_model(self._model, task, new, limits=self._limits, log_folder=log_folder, on_reply=on_reply)

        replies = [replies_by_name[request.name] for request in requests if request.name in replies_by_name]
        if all(reply.is_failure for reply in replies):
            first_error = (replies[0].error or "") if replies else ""
            raise error or ServiceError(f"Every request to {self._given_name} failed. The first error: {first_error}")
        scored_run = self._results.add(task, self._make_run(task, wording, replies))
        if error:
            raise error
        return scored_run

    def _make_run(self, task: Task, wording: Wording, replies: list[Reply]) -> Run:
        source = digest(self._identity)[:6]
        return Run(
            task=task.name,
            model=self._run_name(wording, source),
            source=source,
            base_model=public_name(self._name),
            prompt=wording.name,
            template=wording.template,
            max_tokens=self._limits.max_tokens,
            replies=replies,
        )

    def _run_name(self, wording: Wording, source: str) -> str:
        """Returns the model's name with any settings that are not the default. A folder's also has its source."""
        settings = []
        if self._likelihood:
            settings.append("likelihood")
        if self._item_limit:
            settings.append(f"{self._item_limit} items")
        if wording.name != DEFAULT_WORDING:
            settings.append(f"prompt {wording.name}")

        name = public_name(self._name)
        if settings:
            name += f" ({', '.join(settings)})"
        if Path(self._name).is_absolute():
            name += f" [{source}]"
        return name

    def _requests(self, task: Task, wording: Wording) -> list[Request]:
        release = self._results.release
        rows = task_rows(release, task, self._item_limit)
        return list_requests(release, task, rows, wording, direct=self._likelihood)

    @cached_property
    def _model(self) -> Model:
        return open_model(self._name, is_local=self._is_local, likelihood=self._likelihood)

    @cached_property
    def _identity(self) -> _ModelIdentity:
        return _ModelIdentity(
            name=public_name(self._name),
            likelihood=self._likelihood,
            revision=content_revision(self._name, self._store),
            server=self._server,
        )

    @property
    def _server(self) -> str | None:
        """Returns the address that requests go to, or None for a local model."""
        if self._is_local:
            return None
        api = self._model.api
        # The provider's client comes first, since it may have taken its address from the environment.
        client = getattr(api, "client", None)
        return str(getattr(client, "base_url", None) or api.base_url or "the provider's own")

    def _store_key(self, request: Request) -> Key:
        picture_names = [path.name for path in request.pictures]
        return permanent_key(
            "reply", self._identity, self._limits.max_tokens, request.prompt, picture_names, request.temperature
        )

    def _store_reply(self, request: Request, reply: Reply) -> None:
        """Stores the reply unless the request failed, so that a later run retries it."""
        if not reply.is_failure:
            self._store.put(self._store_key(request), _REPLY.dump_json(reply))

    def _stored_reply(self, request: Request) -> Reply | None:
        stored = self._store.get(self._store_key(request))
        if not stored:
            return None
        # The same question may have been stored for a row with another key.
        return replace(_REPLY.validate_json(stored), key=request.row["key"])

    def adopt_logs(self, task: Task) -> None:
        """Copies this model's replies to the task from Inspect's logs into the store.

        Results that were made without a store have their replies only in those logs, in a folder that is named for the
        run's settings. Each log is read once, and one that cannot be used is skipped.
        """
        results_root = self._results.folder.parent
        for path in sorted(results_root.glob(f"*/logs/{task.name}-*/*.eval")):
            with suppress(ExplainedError, OSError, ValueError, KeyError):
                read_marker = permanent_key("log", path.name, self._identity, self._limits.max_tokens)
                if not self._store.get(read_marker):
                    self._adopt_log(task, path)
                    self._store.put(read_marker, b"read")

    def _adopt_log(self, task: Task, path: Path) -> None:
        """Stores the replies in one log, if it was made with this model and these settings.

        A log lacks its pictures, so they come from the release that it was made on, if that is still there.
        """
        task_arguments = read_eval_log(path, header_only=True).eval.task_args
        settings_hash = self._log_settings_hash(item_limit=task_arguments.get("items"))
        if path.is_relative_to(self._results.folder):
            release = self._results.release
        else:
            release = Path(task_arguments["release"])

        if not path.parent.name.endswith(settings_hash):
            return
        results_folder = path.parents[2]
        if Results(release, results_folder.parent).folder != results_folder:
            return  # Another release is now at that path.

        requests = list_requests(release, task, task_rows(release, task), Wording(), direct=self._likelihood)
        requests_by_name = {request.name: request for request in requests}
        for sample in read_eval_log(path).samples or ():
            if not sample.error:
                self._store_reply(requests_by_name[str(sample.id)], reply_of("", sample.output))

    def _log_settings_hash(self, item_limit: int | None) -> str:
        """Returns the hash that ends the name of a log folder that was made with this model and these settings."""
        address = None if self._is_local else self._model.api.base_url
        revision = self._identity.revision
        return digest(self._given_name, item_limit, self._likelihood, self._limits.max_tokens, revision, address)[:12]
