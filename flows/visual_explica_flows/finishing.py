"""The calls with which every recipe's flow ends: the study, the release and the report."""

from collections.abc import Callable
from typing import Any, TypeVar

from visual_explica.annotation.log import DecisionLog
from visual_explica.recipes.shared.build import Build
from visual_explica.release.content import Content
from visual_explica.release.writer import release_if_ready
from visual_explica.study.study import Study, StudyRules, pull_study
from visual_explica.workspace.status import Status
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.stages import Stage

StatusT = TypeVar("StatusT", bound=Status)
ReadyT = TypeVar("ReadyT")


def finish_build(
    build: Build,
    stage: Stage,
    options: BuildOptions,
    *,
    status: StatusT,
    log: DecisionLog[Any, Any],
    study_rules: StudyRules,
    gather: Callable[[StatusT, Study], ReadyT],
    content: Callable[[ReadyT], Content],
    report: Callable[[StatusT], None],
    review_study: Callable[[StatusT, Study], StatusT] | None = None,
) -> StatusT:
    """Pulls the study's answers, releases what is ready, sends the study's questions, and writes the report.

    The recipe supplies its own steps. `gather` collects what is ready, and `content` makes a release of that.
    `review_study` adds to the status what the recipe concludes from the study.
    """
    pulled = stage("pull-study", pull_study)(build.workspace, build.cache)
    study = Study(build.workspace, study_rules, pulled, build.cache)
    ready = gather(status, study)

    def report_early() -> None:
        """Shows a click's result without waiting for the release. A study's part of the report does need that."""
        if build.workspace.is_served() and not status.read_or_blank(build.workspace.status).study:
            report(status.model_copy(update={"release_is_coming": True}))

    status = stage("release", release_if_ready)(
        status,
        build.workspace.releases,
        lambda: content(ready),
        read=build.store.read,
        is_outdated=log.is_behind,
        partial=options.partial,
        hold_votes=options.hold_votes and not options.partial and not study.is_complete(),
        before_writing=report_early,
    )
    status = stage("send-study", study.advance)(status)
    if review_study:
        status = review_study(status, study)
    report(status)
    return status
