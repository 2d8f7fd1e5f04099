"""The chronology recipe's DAG, as a page of calls."""

from functools import partial

from visual_explica.annotation.label_studio.exchange import pull_answers
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.chronology.checking.checks import check_pictures
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import drop_copies, list_pictures, screen_pictures
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.counting import count_progress
from visual_explica.recipes.chronology.steps.planning import draw_sample, read_inputs, read_released
from visual_explica.recipes.chronology.steps.releasing import gather_items, release_content
from visual_explica.recipes.chronology.steps.reporting import write_report
from visual_explica.recipes.chronology.steps.reviewing import await_pictures, send_checks
from visual_explica.recipes.chronology.study import study_rules
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.shared.counting import complete_status
from visual_explica.workspace.status import Status
from visual_explica_flows.finishing import finish_build
from visual_explica_flows.indexing import index_corpora
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.stages import Stage, despite_outage


def build_chronology(build: Build, stage: Stage, options: BuildOptions) -> tuple[Status, Awaited]:
    """Dates and checks the pictures, and draws items from those kept. Returns the status, and the pictures awaited."""
    if options.dry_run:  # This recipe asks no model.
        return ChronologyStatus(), Awaited({}, [])
    workspace = build.workspace
    pictures = build.pictures
    inspector = build.inspector
    config = workspace.config(ChronologyConfig)
    circa = config.dates.circa_years
    log = CheckLog(workspace.decisions)

    # The inputs: events and eras, the latest release, people's answers so far, and the corpus.
    inputs = stage("read-inputs", read_inputs)(config, build.corpora)
    released = stage("read-released", read_released)(workspace.releases, config)
    studio = despite_outage(stage("pull-answers", pull_answers, network=True))(
        workspace, CHECK_FORM, log, is_automatic=config.review.is_automatic
    )
    rows = index_corpora(build, stage)

    # Each picture gets its date, and is screened.
    collection = stage("read-dates", list_pictures, network=True)(rows, pictures, inputs.eras, log.settled(), circa)
    collection = stage("screen", screen_pictures)(collection, inspector, config.screening, log.settled())
    collection = stage("drop-copies", drop_copies)(collection, inspector, log.decided(), released.splits, log.banned())
    awaited = stage("await-pictures", await_pictures)(collection, pictures, build.given_up)

    # What is still open goes to people, and items are drawn from the rest.
    checks = stage("check", check_pictures)(collection, log, awaited.reasons, config.review, circa)
    studio = despite_outage(stage("send-tasks", send_checks, network=True))(
        checks, studio, workspace=workspace, log=log, pictures=pictures, config=config.review
    )
    sample = stage("sample-items", draw_sample)(checks, inputs, released, inspector, config.items)
    counts = stage("count-funnel", count_progress)(checks, sample=sample, events=inputs.events, log=log, config=config)

    status = finish_build(
        build,
        stage,
        options,
        status=complete_status(counts, corpus=rows.counts, studio=studio, awaited=awaited, log_size=log.size),
        log=log,
        study_rules=study_rules(log, config.study),
        gather=partial(
            stage("gather-items", gather_items),
            checks=checks,
            sample=sample,
            log=log,
            pictures=pictures,
            inspector=inspector,
            evidence=build.evidence,
            config=config,
        ),
        content=release_content,
        report=partial(
            stage("report", write_report),
            checks=checks,
            sample=sample,
            workspace=workspace,
            log=log,
            pictures=pictures,
            left_out=rows.name_dropped,
        ),
    )
    return status, awaited
