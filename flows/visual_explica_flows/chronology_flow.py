"""The chronology recipe's DAG, as a page of calls.

corpora ─► index ─► dates ─► screen ─► copies ─► the store ─► plan ─► tasks, a release, the report
people's answers ──────────────────────────────► the log ──────┘
"""

from functools import partial

from visual_explica.annotation.label_studio.exchange import pull_answers
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.chronology.board import ChronologyBoard
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import find_copies, list_pictures, overrule, screen_pictures
from visual_explica.recipes.chronology.findings import ChronologyStore
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.counting import count_progress
from visual_explica.recipes.chronology.steps.inputs import read_inputs
from visual_explica.recipes.chronology.steps.planning import make_plan
from visual_explica.recipes.chronology.steps.releasing import ItemGatherer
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

    pull = despite_outage(stage("pull-answers", pull_answers, network=True))
    studio = pull(workspace, CHECK_FORM, log, is_automatic=config.review.is_automatic)
    inputs = stage("read-inputs", read_inputs)(config, build.corpora)
    rows = index_corpora(build, stage)

    # Each picture gets its date, is screened, and is compared with the others.
    collection = stage("read-dates", list_pictures, network=True)(rows, pictures, inputs.eras, log.settled(), circa)
    collection = stage("screen", screen_pictures)(collection, inspector, config.screening)
    copies = stage("find-copies", find_copies)(overrule(collection, log.settled()), log.banned(), inspector)
    awaited = await_pictures(collection, pictures, build.given_up)
    store = ChronologyStore(build.findings, workspace.releases, config)
    findings = stage("store-findings", store.write)(collection, inputs, copies, awaited.reasons)

    # What is still open goes to people, and items are drawn from the rest.
    plan = stage("plan", make_plan)(findings, log, config)
    studio = despite_outage(stage("send-tasks", send_checks, network=True))(
        plan.checks, studio, workspace=workspace, log=log, pictures=pictures, config=config.review
    )
    board = ChronologyBoard(plan, log, config)
    stage("keep-shown-pictures", pictures.keep)(board.shown_ids())

    counts = stage("count-funnel", count_progress)(plan, log, config)
    status = finish_build(
        build,
        stage,
        options,
        board=board,
        status=complete_status(counts, corpus=rows.counts, studio=studio, awaited=awaited, log_size=log.size),
        studio=studio,
        study_rules=study_rules(log, config.study),
        content=partial(ItemGatherer(log, pictures, inspector, build.evidence, config).gather, plan),
    )
    return status, awaited
