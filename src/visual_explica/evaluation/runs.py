"""Runs tasks through Inspect, and keeps every model's scores for one release in one folder."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from visual_explica.core.cache import Cache
from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.core.models import content_revision, public_name
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.results import Results
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Reply, Task, score_replies

_LOCAL = re.compile("^(hf|transformers)/")
# Inspect's own default is to retry for ever.
_REQUEST_RETRIES = 3


@dataclass(frozen=True)
class Run:
    model: str
    limit: int | None = None
    likelihood: bool = False
    max_tokens: int | None = None

    @property
    def name(self) -> str:
        """Without a local provider's prefix, and absolute if it is a folder."""
        name = _LOCAL.sub("", self.model)
        return str(Path(name).resolve()) if name != self.model and Path(name).is_dir() else name

    @property
    def label(self) -> str:
        notes = ["likelihood"] * self.likelihood + [f"{self.limit} items"] * bool(self.limit)
        return public_name(self.name) + (f" ({', '.join(notes)})" if notes else "")


def evaluate_tasks(results: Results, run: Run, tasks: Sequence[Task]) -> Iterator[Scores]:
    """Repeating a run asks only for the replies that it still lacks."""
    try:
        from inspect_ai import eval_set
        from inspect_ai._util.error import PrerequisiteError
        from inspect_ai.log import read_eval_log
        from inspect_ai.model import get_model

        from visual_explica.evaluation.inspect_provider import PROVIDER
        from visual_explica.evaluation.inspect_tasks import register
    except ImportError as error:
        raise InputError("`evaluate` needs Inspect AI. Install visual-explica with its `eval` extra.") from error

    is_local = bool(_LOCAL.match(run.model))
    if run.likelihood and not is_local:
        raise InputError(
            "--likelihood needs a local model, named as in transformers/HuggingFaceTB/SmolVLM-256M-Instruct."
        )
    arguments: dict[str, Any] = {"likelihood": run.likelihood} if is_local else {}
    try:
        model = get_model(_LOCAL.sub(f"{PROVIDER}/", run.model), memoize=False, **arguments)
    except (PrerequisiteError, ValueError) as error:
        cause = re.sub(r"\[/?(bold|blue|red)\]", "", str(error))
        raise InputError(f"Cannot use the model {run.model}: {cause}") from error

    # A checkpoint may be trained again in its folder, and a served name may move to another server.
    with closing(Cache(user_cache() / "checkpoints.sqlite")) as cache:
        identity = digest(*vars(run).values(), content_revision(run.name, cache), model.api.base_url)[:12]
    label = run.label + (f" [{identity[:6]}]" if Path(run.name).is_absolute() else "")
    for task in tasks:
        with redirect_stdout(sys.stderr):
            _, [header] = eval_set(
                register(task)(str(results.release), run.limit, run.likelihood),
                log_dir=str(results.folder / "logs" / f"{task.name}-{identity}"),
                model=model,
                max_tokens=run.max_tokens,
                max_retries=_REQUEST_RETRIES,
                # A failed request leaves the log unfinished, and so resumable, but does not stop the others.
                continue_on_fail=True,
                retry_attempts=0,
                retry_immediate=False,
                log_images=False,
                log_dir_allow_dirty=True,
                ctl_server=False,
                display="rich" if sys.stderr.isatty() else "none",
            )
        samples = read_eval_log(header.location).samples or []
        replies = [Reply(each.metadata["key"], None if each.error else each.output.completion) for each in samples]
        if not any(reply.text is not None for reply in replies):
            errors = [error.message for error in (*(each.error for each in samples), header.error) if error]
            raise ServiceError(f"Every request to {run.model} failed. The first error: {''.join(errors[:1])[-500:]}")
        yield results.add(score_replies(task, label, task_rows(results.release, task, run.limit), replies))
