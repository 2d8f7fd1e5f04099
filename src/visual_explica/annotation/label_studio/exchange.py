"""What a build does with Label Studio: it pulls the answers at its start, and sends the open offers at its end."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from visual_explica.annotation.label_studio.connection import connect, find_server
from visual_explica.annotation.label_studio.forms import Form, StudioTask
from visual_explica.annotation.label_studio.project import Project
from visual_explica.annotation.label_studio.project_settings import own_projects
from visual_explica.annotation.label_studio.task_list import latest_activity
from visual_explica.annotation.log import AnswerT, DecisionLog, OfferT
from visual_explica.core.cache import Cache
from visual_explica.core.workspace import Workspace


@dataclass(frozen=True)
class StudioState:
    """What this run has learnt of the Label Studio project. It has a `url` once it exists."""

    url: str | None = None
    drafts: int = 0
    notices: Sequence[str] = ()
    problem: str | None = None
    pulled: Callable[[], Sequence[StudioTask]] = tuple  # Behind a call, or Prefect would look through every task.


def pull_answers(
    workspace: Workspace, form: Form[Any, AnswerT], log: DecisionLog[AnswerT, Any], *, is_automatic: bool
) -> StudioState:
    if is_automatic or (server := find_server(workspace)) is None:
        return StudioState()
    with connect(server) as connection, closing(Cache(workspace.cache)) as cache:
        project = Project(connection, workspace, form, cache)
        pulled = project.pull(log)
        return StudioState(project.url, pulled.drafts, pulled.notices, pulled=lambda: pulled.tasks)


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
        send(project := Project(connection, workspace, form, cache, studio.pulled()))
        return replace(studio, url=project.url)


def answer_activity(workspace: Workspace) -> object:
    """A value that changes when answers in any of the workspace's projects do."""
    if (server := find_server(workspace)) is None:
        return None
    with connect(server) as connection:
        return (
            list(filter(None, (latest_activity(connection, each) for each in own_projects(connection, workspace))))
            or None
        )
