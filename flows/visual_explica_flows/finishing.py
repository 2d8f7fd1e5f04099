"""The calls with which every recipe's flow ends: the study, the release and the report."""

from collections.abc import Callable
from typing import TypeVar

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.recipes.shared.board import Board
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.shared.lead_page import save_report
from visual_explica.recipes.shared.released_rulings import ReleasedRulings
from visual_explica.release.content import Content
from visual_explica.release.writer import Occasion, release_if_ready
from visual_explica.study.advancing import advance_study
from visual_explica.study.study import Study, StudyRules
from visual_explica.workspace.status import Status
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.stages import Stage

StatusT = TypeVar("StatusT", bound=Status)


def finish_build(
    build: Build,
    stage: Stage,
    options: BuildOptions,
    *,
    board: Board,
    status: StatusT,
    studio: StudioState,
    study_rules: StudyRules,
    content: Callable[[StatusT, Study], Content],
    review_study: Callable[[StatusT, Study], StatusT] | None = None,
) -> StatusT:
    """Releases what is ready, with the study's votes, opens the study's new questions, and writes the report.

    The recipe supplies two steps. `content` makes a release of what is ready, and `review_study` adds to the status
    what the recipe concludes from the study.
    """
    workspace = build.workspace
    study = Study(workspace, study_rules)

    released = ReleasedRulings(build.findings, workspace.releases, board.log)
    occasion = Occasion(
        partial=options.partial,
        hold_votes=options.hold_votes and not options.partial and not study.is_complete(),
        hold_all=options.hold_rulings and released.lacks_some() and not study.awaits_release(),
        is_outdated=board.log.is_behind,
    )
    release = stage("release", release_if_ready)
    status = release(status, workspace.releases, lambda: content(status, study), build.store.read, occasion)
    released.note(status.release)

    status = stage("open-study", advance_study)(study, status)
    if review_study:
        status = review_study(status, study)
    is_overtaken = studio.is_overtaken or build.is_overtaken(board.log)
    report = stage("report", save_report)
    report(board, status, workspace, build.findings, build.rows.name_dropped(), is_overtaken=is_overtaken)
    return status
