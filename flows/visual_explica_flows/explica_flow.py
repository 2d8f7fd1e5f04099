"""The explica recipe's DAG, as a page of calls.

pairs, scenes, corpora ─► the store ─► plan ─► work that is due ─► search and screen, judge, or generate
people's answers ───────► the log ──────┘│                                       │
                               ▲         └─► tasks, a release, the report        │
                               └─────────────────────────────────────────────────┘
"""

from functools import partial

from visual_explica.annotation.label_studio.exchange import mark_taken, pull_answers
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.explica.own_pictures import read_own_pictures
from visual_explica.recipes.explica.parts import ExplicaParts
from visual_explica.recipes.explica.picking.form import PICK_FORM
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.planner import make_plan
from visual_explica.recipes.explica.report.board import ExplicaBoard
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.agenda import Agenda, keep_choices
from visual_explica.recipes.explica.steps.comparing import compare_pairs
from visual_explica.recipes.explica.steps.counting import count_progress, count_sources
from visual_explica.recipes.explica.steps.estimating import estimate_requests
from visual_explica.recipes.explica.steps.inputs import (
    Inputs,
    keep_picked_pictures,
    notice_edits,
    read_inputs,
    store_inputs,
)
from visual_explica.recipes.explica.steps.judging import judge_candidates
from visual_explica.recipes.explica.steps.scenes import write_scenes
from visual_explica.recipes.explica.steps.searching import await_pictures
from visual_explica.recipes.explica.study import note_failures, study_rules
from visual_explica.recipes.explica.text.queries import write_queries
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.shared.counting import complete_status
from visual_explica.workspace.status import Status
from visual_explica_flows.finishing import finish_build
from visual_explica_flows.indexing import index_corpora
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.stages import Stage, despite_outage


def build_explica(build: Build, stage: Stage, options: BuildOptions) -> tuple[Status, Awaited]:
    """Takes each sentence as far toward a picture as it can go now. Returns the status, and the pictures awaited."""
    parts = ExplicaParts(build, dry_run=options.dry_run)
    config = parts.config
    log = parts.log

    pull = despite_outage(stage("pull-answers", pull_answers, network=True))
    studio = pull(build.workspace, PICK_FORM, log, is_automatic=config.review.is_automatic)
    inputs = _read_inputs(build, parts, stage, options)
    plan = _do_what_is_due(build, parts, stage)
    if options.dry_run:
        lines = estimate_requests(plan, parts.writer, parts.judge, parts.generator, parts.index.proposals, config)
        return ExplicaStatus(notices=lines), Awaited({}, [])

    stage("compare-pairs", compare_pairs, network=True)(plan, parts.store, build.evidence, config.text)

    # What is still open goes to people.
    board = ExplicaBoard(plan, parts.store.read(), log, parts.store, config, build.inspector)
    studio = despite_outage(stage("send-tasks", parts.sender.send, network=True))(plan, board.holders, studio)
    awaited = await_pictures(plan, build.pictures, build.given_up)

    count = stage("count-funnel", count_progress)
    counts = count(plan, inputs, parts.store, log, config, generated=parts.generator.made_so_far)
    counts.sources = count_sources(plan, parts.index.proposals)
    status = finish_build(
        build,
        stage,
        options,
        board=board,
        status=complete_status(counts, corpus=build.rows.counts, studio=studio, awaited=awaited, log_size=log.size),
        studio=studio,
        study_rules=study_rules(log, inputs.selection.table.pairs, config.study),
        content=partial(parts.gatherer.gather, plan, inputs),
        review_study=partial(note_failures, plan=plan),
    )
    # This can take long, so it comes when nobody is waiting.
    despite_outage(stage("mark-taken", mark_taken))(build.workspace, PICK_FORM, studio, log)
    return status, awaited


def _read_inputs(build: Build, parts: ExplicaParts, stage: Stage, options: BuildOptions) -> Inputs:
    """Reads the pairs, writes their queries, indexes the corpora, and stores what the plan needs of all that."""
    config = parts.config
    selection = stage("read-pairs", read_inputs)(config, build.corpora)
    own = stage("read-own-pictures", read_own_pictures)(selection, build, config)
    queries = stage("write-queries", write_queries, network=True)(selection.sentences, config.text, build.cache)
    scenes = stage("write-scenes", write_scenes)(
        selection, queries, parts.writer, path=build.workspace.scenes, seed=config.scenes.seed
    )
    index_corpora(build, stage)

    inputs = Inputs(selection, own, scenes, notice_edits(selection, parts.log, build.findings))
    is_in_a_hurry = options.partial or options.dry_run
    stage("store-inputs", store_inputs)(
        inputs, parts.store, config, index_signature=parts.index.signature, waits_for_photos=not is_in_a_hurry
    )
    keep_picked_pictures(parts.log, parts.store, build.pictures, build.store, config.review)
    return inputs


def _do_what_is_due(build: Build, parts: ExplicaParts, stage: Stage) -> Plan:
    """Plans, does the work that is due, and plans again until none is. Returns the last plan."""
    agenda = Agenda()
    while True:
        plan = stage("plan", make_plan)(parts.store.read(), parts.log, parts.config, build.inspector)
        due = agenda.take(plan)
        if due and due.frames:
            stage("rank-frames", parts.rank_frames, network=True)(due.frames)
        elif due and due.searches:
            hits = stage("search", parts.finder.search, network=True)(due.searches)
            stage("screen", parts.finder.screen, network=True)(hits)
        elif due and due.judgements and parts.judge:
            stage("judge", judge_candidates)(due.judgements, parts.judge, parts.store)
        else:
            stage("keep-choices", keep_choices)(plan, parts.store, parts.log, build.inspector)
            if not due:
                return plan
            stage("generate", parts.maker.generate, network=True)(
                due.generations, partial(build.is_overtaken, parts.log)
            )
