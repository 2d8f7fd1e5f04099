"""What a build does with Label Studio: it pulls the answers at its start, and sends the open offers at its end."""

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from visual_explica.annotation.label_studio.connection import connect, find_server
from visual_explica.annotation.label_studio.forms import Assignment, Form, StudioTask
from visual_explica.annotation.label_studio.project import Project
from visual_explica.annotation.label_studio.project_settings import find_project, own_projects
from visual_explica.annotation.label_studio.task_list import drafts_on_answers, latest_activity
from visual_explica.annotation.log import AnswerT, DecisionLog, OfferT
from visual_explica.core.cache import Cache
from visual_explica.core.progress import track
from visual_explica.workspace.folder import Workspace

_MARKS_AT_ONCE = 3


@dataclass(frozen=True)
class StudioState:
    """What this run has learnt of the Label Studio project. It has a `url` once it exists.

    `pulled` are its tasks, and `activity` tells whether it has had answers since. `unmarked` are the open tasks, by id,
    that do not yet show which of their pictures are taken. `is_overtaken` says that `serve` has newer answers to build.
    """

    url: str | None = None
    drafts: int = 0
    notices: Sequence[str] = ()
    problem: str | None = None
    pulled: Sequence[StudioTask] = ()
    activity: object = None
    unmarked: Mapping[int, Assignment[Any]] = field(default_factory=dict)
    is_overtaken: bool = False


def pull_answers(
    workspace: Workspace, form: Form[Any, AnswerT], log: DecisionLog[AnswerT, Any], *, is_automatic: bool
) -> StudioState:
    if is_automatic or (server := find_server(workspace)) is None:
        return StudioState()
    with connect(server) as connection, closing(Cache(workspace.cache)) as cache:
        project = Project(connection, workspace, form, cache)
        activity = project.activity()
        pulled = project.pull(log)
        return StudioState(project.url, pulled.drafts, pulled.notices, pulled=pulled.tasks, activity=activity)


def send_offers(
    workspace: Workspace,
    form: Form[OfferT, AnswerT],
    studio: StudioState,
    send: Callable[[Project[OfferT, AnswerT]], None],
) -> StudioState:
    """Sends nothing after a failed pull, since the offers may then be behind the server."""
    if studio.problem or (server := find_server(workspace)) is None:
        return studio
    with connect(server) as connection, closing(Cache(workspace.cache)) as cache:
        project = Project(connection, workspace, form, cache, studio.pulled)
        send(project)
        is_overtaken = workspace.is_served() and project.activity() != studio.activity
        return replace(studio, url=project.url, unmarked=project.unmarked, is_overtaken=is_overtaken)


def withhold_from_tasks(workspace: Workspace, form: Form[Any, Any], among: Callable[[Set[str]], set[str]]) -> None:
    """Takes pictures out of the tasks that show them. `among` returns those of some pictures that must go."""
    server = find_server(workspace)
    if server is not None:
        with connect(server) as connection, closing(Cache(workspace.cache)) as cache:
            Project(connection, workspace, form, cache).withhold(among)


def mark_taken(
    workspace: Workspace, form: Form[Any, AnswerT], studio: StudioState, log: DecisionLog[AnswerT, Any]
) -> StudioState:
    """Has the open tasks show which of their pictures are taken, in the order of the queue.

    A task takes a tenth of a second, and one picture may be in hundreds. So under `serve`, this gives way to any new
    answer or ruling. The build for that goes on with it.
    """
    server = find_server(workspace)
    if not studio.unmarked or studio.is_overtaken or server is None:
        return studio
    is_served = workspace.is_served()
    task_ids = sorted(studio.unmarked)
    batches = [task_ids[start : start + _MARKS_AT_ONCE] for start in range(0, len(task_ids), _MARKS_AT_ONCE)]
    with connect(server) as connection, closing(Cache(workspace.cache)) as cache:
        project = Project(connection, workspace, form, cache)
        data = project.task_data(studio.unmarked)
        for batch in track(batches, "Marking taken pictures"):
            if is_served and (log.is_behind() or project.activity() != studio.activity):
                break
            project.rewrite({task_id: data[task_id] for task_id in batch})
    return studio


def answer_activity(workspace: Workspace) -> object:
    """A value that changes when answers in any of the workspace's projects do."""
    if (server := find_server(workspace)) is None:
        return None
    with connect(server) as connection:
        return (
            list(filter(None, (latest_activity(connection, each) for each in own_projects(connection, workspace))))
            or None
        )


def correction_times(workspace: Workspace, form: Form[Any, Any]) -> list[str]:
    """Returns when each change to an answer was made that has not been saved with Update."""
    server = find_server(workspace)
    if server is None:
        return []
    with connect(server) as connection:
        project_id = find_project(connection, workspace, form.role)
        drafts = [] if project_id is None else drafts_on_answers(connection, project_id)
    return [draft.updated_at.isoformat() for draft in drafts if draft.annotation]
