"""Runs a model on tasks, and stores each reply so that none is paid for twice."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspect_ai.log import read_eval_log
from inspect_ai.model import Model
from PIL import Image

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.core.models import content_revision, public_name
from visual_explica.evaluation.asked_model import LOCAL_PREFIX
from visual_explica.evaluation.asking import Limits, ask_model
from visual_explica.evaluation.inspect_provider import PROVIDER
from visual_explica.evaluation.items import rows_to_ask, task_rows
from visual_explica.evaluation.local_options import LocalOptions
from visual_explica.evaluation.requests import DEFAULT_WORDING, Request, Wording, list_requests
from visual_explica.evaluation.results.folder import Results, Run
from visual_explica.evaluation.scoring import UNRECORDED, Reply, reply_or_failure
from visual_explica.evaluation.stored_replies import ModelIdentity, StoredReplies
from visual_explica.evaluation.tasks import Task
from visual_explica.services.inspect_output import completion_of
from visual_explica.services.model_client import open_model

if TYPE_CHECKING:
    from visual_explica.evaluation.local_model import Habits

T = TypeVar("T")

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


class Evaluation:
    """Asks one model a release's questions. `folder` is that of the release's results.

    `store` holds the replies for all releases whose results share a root folder. `limit` is the most items to ask of
    each task. With `likelihood`, a local model answers with its likeliest option.
    """

    def __init__(
        self,
        folder: Path,
        store: Cache,
        model: str,
        *,
        limit: int | None,
        likelihood: bool,
        limits: Limits,
        local: LocalOptions | None = None,
    ) -> None:
        self._folder = folder
        self._store = store
        self._given_name = model
        self._item_limit = limit
        self._likelihood = likelihood
        self._local = local or LocalOptions()
        self._is_local = bool(LOCAL_PREFIX.match(model))
        # A model in this process cannot be interrupted, and answers one question at a time.
        self._limits = replace(limits, seconds=None, at_once=1) if self._is_local else limits
        self._name = LOCAL_PREFIX.sub("", model)
        if self._is_local and Path(self._name).is_dir():
            self._name = str(Path(self._name).resolve())
        if likelihood and not self._is_local:
            raise InputError(
                "--likelihood needs a local model, named as in transformers/HuggingFaceTB/SmolVLM-256M-Instruct."
            )
        asks_for_local = self._local not in (LocalOptions(), LocalOptions(image_splitting=False))
        if asks_for_local and not self._is_local:
            raise InputError("--device, --dtype and --image-splitting need a local model, named transformers/NAME.")

    @property
    def base_model(self) -> str:
        """Returns the model's name without any settings."""
        return public_name(self._name)

    def estimate(self, task: Task, wording: Wording, requests: Sequence[Request]) -> Estimate:
        """Returns what `ask` would send, and sends nothing.

        It needs no API key. Without one, though, one provider's stored replies cannot be told from another's, so every
        request counts as new.
        """
        try:
            stored = self._stored(task).find(requests, wording)
        except InputError:
            stored = {}
        new = _still_to_ask(requests, stored)
        tokens = sum(len(request.prompt) for request in new) / _CHARACTERS_PER_TOKEN
        for request in new:
            for path in request.pictures:
                with Image.open(path) as picture:
                    tokens += picture.width * picture.height / _PIXELS_PER_TOKEN
        return Estimate(requests=len(stored) + len(new), new=len(new), tokens=round(tokens), example=requests[0])

    def ask(self, task: Task, wording: Wording, requests: Sequence[Request], keep: Callable[[Run], T]) -> T:
        """Sends the requests that have no stored reply, and returns what `keep` makes of the run.

        If the run has to stop, what has been answered is still kept, and then the error is raised.
        """
        stored = self._stored(task)
        twins = defaultdict(list)
        for request in requests:
            twins[request.content].append(request)

        def on_reply(request: Request, reply: Reply) -> None:
            kept = stored.add(request, reply)
            for twin in twins[request.content]:
                replies_by_name[twin.name] = replace(kept, key=twin.row["key"])

        error = None
        with stored.lock():
            replies_by_name = stored.find(requests, wording)
            new = _still_to_ask(requests, replies_by_name)
            if new:
                logs = self._folder / "logs" / task.name
                error = ask_model(self._model, task, new, limits=self._limits, log_folder=logs, on_reply=on_reply)

        replies = [replies_by_name[request.name] for request in requests if request.name in replies_by_name]
        if all(reply.is_failure for reply in replies):
            first_error = (replies[0].error or "") if replies else ""
            raise error or ServiceError(f"Every request to {self._given_name} failed. The first error: {first_error}")
        kept_run = keep(self._make_run(task, wording, replies))
        if error:
            raise error
        return kept_run

    def _make_run(self, task: Task, wording: Wording, replies: list[Reply]) -> Run:
        source = self._identity.source
        return Run(
            task=task.name,
            model=self._run_name(wording, source),
            source=source,
            base_model=self.base_model,
            likelihood=self._likelihood,
            local=replace(self._local, image_splitting=self._splits_images) if self._is_local else None,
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
        is_own_way = not self._is_local or self._splits_images == self._habits.splits_images
        settings += (replace(self._local, image_splitting=None) if is_own_way else self._local).changes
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

    def requests(self, release: Path, task: Task, wording: Wording) -> list[Request]:
        """Returns what this model is to be asked of a full release."""
        rows = rows_to_ask(release, task, self._item_limit)
        return list_requests(release, task, rows, wording, direct=self._likelihood)

    @cached_property
    def _model(self) -> Model:
        if self._is_local:
            return open_model(f"{PROVIDER}/{self._name}", likelihood=self._likelihood, **asdict(self._local))
        return open_model(self._name)

    @cached_property
    def _identity(self) -> ModelIdentity:
        revision = content_revision(self._name, self._store)
        # Stored replies are keyed by whether the pictures were split, and not by whether that was asked for.
        changes = replace(self._local, image_splitting=self._splits_images or None).changes
        return ModelIdentity(
            name=public_name(self._name),
            likelihood=self._likelihood,
            revision=digest(revision, changes) if changes else revision,
            server=self._server,
        )

    @property
    def _splits_images(self) -> bool | None:
        """Returns whether the model's pictures are cut into tiles, or None if there is no switch for that."""
        own_way = self._habits.splits_images if self._is_local else None
        if own_way is None or self._local.image_splitting is None:
            return own_way
        return self._local.image_splitting

    @property
    def _server(self) -> str | None:
        """Returns the address that requests go to, or None for a local model."""
        if self._is_local:
            return None
        api = self._model.api
        # The provider's client comes first, since it may have taken its address from the environment.
        client = getattr(api, "client", None)
        return str(getattr(client, "base_url", None) or api.base_url or "the provider's own")

    def _stored(self, task: Task) -> StoredReplies:
        return StoredReplies(
            self._folder,
            self._store,
            task,
            identity=self._identity,
            max_tokens=self._limits.max_tokens,
            is_outdated=self._was_asked_wrongly,
        )

    def _was_asked_wrongly(self, request: Request) -> bool:
        """Returns whether a local model's own settings would crop the pictures or ignore the temperature."""
        if not self._is_local:
            return False
        is_cropped = self._habits.crops and bool(request.pictures)
        return is_cropped or (self._habits.ignores_temperature and request.temperature > 0)

    @cached_property
    def _habits(self) -> "Habits":
        from visual_explica.evaluation.local_model import read_habits

        return read_habits(self._name)

    def adopt_logs(self, release: Path, task: Task) -> None:
        """Copies this model's replies to the task from Inspect's logs into the store.

        Results that were made without a store have their replies only in those logs, in a folder that is named for the
        run's settings. Each log is read once, and one that cannot be used is skipped.
        """
        results_root = self._folder.parent
        for path in sorted(results_root.glob(f"*/logs/{task.name}-*/*.eval")):
            with suppress(ExplainedError, OSError, ValueError, KeyError):
                read_marker = permanent_key("log", path.name, self._identity, self._limits.max_tokens)
                if not self._store.get(read_marker):
                    self._adopt_log(release, task, path)
                    self._store.put(read_marker, b"read")

    def _adopt_log(self, release: Path, task: Task, path: Path) -> None:
        """Stores the replies in one log, if it was made with this model and these settings.

        A log lacks its pictures, so they come from the release that it was made on, if that is still there.
        """
        task_arguments = read_eval_log(path, header_only=True).eval.task_args
        settings_hash = self._log_settings_hash(item_limit=task_arguments.get("items"))
        if not path.is_relative_to(self._folder):
            release = Path(task_arguments["release"])

        if not path.parent.name.endswith(settings_hash):
            return
        results_folder = path.parents[2]
        if Results(release, results_folder.parent).folder != results_folder:
            return  # Another release is now at that path.

        requests = list_requests(release, task, task_rows(release, task), Wording(), direct=self._likelihood)
        requests_by_name = {request.name: request for request in requests}
        stored = self._stored(task)
        known = stored.find(requests, Wording())
        for sample in read_eval_log(path).samples or ():
            request = requests_by_name[str(sample.id)]
            if not sample.error and request.name not in known:
                # The log does not say what was really sent, so the reply is stored as unchecked.
                reply = reply_or_failure("", partial(completion_of, sample.output))
                stored.add(request, replace(reply, finish_reason=None, snapshot=None))

    def _log_settings_hash(self, item_limit: int | None) -> str:
        """Returns the hash that ends the name of a log folder that was made with this model and these settings."""
        address = None if self._is_local else self._model.api.base_url
        revision = self._identity.revision
        return digest(self._given_name, item_limit, self._likelihood, self._limits.max_tokens, revision, address)[:12]


def _still_to_ask(requests: Sequence[Request], replies: Mapping[str, Reply]) -> list[Request]:
    """Returns the requests without a reply, and only one of those that would send the same.

    A model that takes no temperature is asked about each row only once.
    """
    recorded = [reply for reply in replies.values() if reply.finish_reason != UNRECORDED]
    takes_temperature = all(reply.temperature is not None for reply in recorded)
    unanswered = {request.content: request for request in requests if request.name not in replies}
    return [request for request in unanswered.values() if takes_temperature or not request.is_repeat]
