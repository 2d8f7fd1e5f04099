"""The steps as Prefect tasks."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from visual_explica.core.errors import ServiceError
from visual_explica.index.backlog import write_backlog
from visual_explica.index.checks import check_others_shards
from visual_explica.index.shard_jobs import run_shard_job
from visual_explica.recipes.explica.steps import candidates, counting, planning, releasing, reporting, reviewing
from visual_explica.recipes.explica.text import queries

P = ParamSpec("P")
R = TypeVar("R")

_RETRY_DELAYS = [1.0, 4.0]


def _stage(name: str, step: Callable[P, R], *, network: bool = False) -> Task[P, R]:
    """Prefect caches nothing: the workspace is the only state, and each step reuses what it finds there."""
    retries: dict[str, Any] = {"retries": len(_RETRY_DELAYS), "retry_delay_seconds": _RETRY_DELAYS}
    retries["retry_condition_fn"] = _is_passing_failure
    return Task(step, name=name, cache_policy=NO_CACHE, persist_result=False, **(retries if network else {}))


def _is_passing_failure(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


list_missing_shards = _stage("list-missing-shards", write_backlog, network=True)
make_shard = _stage("make-shard", run_shard_job, network=True)
check_shards = _stage("check-shards", check_others_shards, network=True)

read_inputs = _stage("read-pairs", planning.check_inputs)
write_queries = _stage("write-queries", queries.write_queries, network=True)
pull_answers = _stage("pull-answers", reviewing.pull_answers, network=True)
notice_edits = _stage("notice-edits", planning.notice_edits)
plan_rounds = _stage("plan-rounds", planning.make_plan)
search = _stage("search", candidates.search_photos, network=True)
screen = _stage("screen", candidates.screen_photos, network=True)
pick_automatically = _stage("pick-automatically", reviewing.pick_automatically)
generate = _stage("generate", candidates.generate_pictures, network=True)
send_tasks = _stage("send-tasks", reviewing.send_tasks, network=True)
await_pictures = _stage("await-pictures", candidates.await_pictures)
count_progress = _stage("count-funnel", counting.count_progress)
gather = _stage("gather-pairs", releasing.gather_pairs)
release = _stage("release", releasing.release_pairs)
report = _stage("report", reporting.write_report)
