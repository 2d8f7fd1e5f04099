"""The explica recipe's DAG, as a page of calls."""

from collections.abc import Mapping
from functools import partial

from visual_explica.annotation.label_studio.exchange import mark_taken, pull_answers
from visual_explica.generation.generator import Generator
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.explica.own_pictures import read_own_pictures
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.draft import read_kept_draft
from visual_explica.recipes.explica.picking.form import PICK_FORM
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.shortlister import Shortlister
from visual_explica.recipes.explica.shortlists import Shortlists
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.candidates import (
    await_pictures,
    generate_pictures,
    screen_photos,
    search_photos,
    wait_for_photos,
)
from visual_explica.recipes.explica.steps.counting import count_progress
from visual_explica.recipes.explica.steps.estimating import estimate_requests
from visual_explica.recipes.explica.steps.judging import judge_offers, read_judgements
from visual_explica.recipes.explica.steps.planning import make_plan, notice_edits, read_inputs
from visual_explica.recipes.explica.steps.releasing import gather_pairs, release_content
from visual_explica.recipes.explica.steps.reporting import write_report
from visual_explica.recipes.explica.steps.reviewing import pick_automatically, send_tasks
from visual_explica.recipes.explica.steps.scenes import write_scenes
from visual_explica.recipes.explica.steps.whole_pairs import (
    choose_whole_pairs,
    plan_edits,
    plan_first_pictures,
    send_back_orphans,
)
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
    workspace = build.workspace
    pictures = build.pictures
    inspector = build.inspector
    config = workspace.config(ExplicaConfig)
    log = PickLog(workspace.decisions)
    kept = read_kept_draft(workspace, log) if config.review.is_automatic else None
    rejects = Rejects(workspace.rejects, build.cache)
    dry_run = options.dry_run
    writer = build.asked_model(config.scenes.model, "scenes.model", dry_run=dry_run)
    judge = build.asked_model(config.judge.model, "judge.model", dry_run=dry_run)
    generator = Generator(
        config.generation, build.store, build.notes, build.cache, download=pictures.download, dry_run=dry_run
    )
    shortlister = Shortlister(
        config,
        pictures=pictures,
        given_up=build.given_up,
        inspector=inspector,
        embedder=build.embedder,
        rejects=rejects,
    )

    # The inputs: sentences, people's answers so far, and the corpus.
    selection = stage("read-pairs", read_inputs)(config, build.corpora)
    studio = despite_outage(stage("pull-answers", pull_answers, network=True))(
        workspace, PICK_FORM, log, is_automatic=config.review.is_automatic
    )
    own = stage("read-own-pictures", read_own_pictures)(
        selection, store=build.store, notes=build.notes, inspector=inspector, config=config
    )
    plain_queries = stage("write-queries", write_queries, network=True)(selection.sentences, config.text, build.cache)
    scenes = stage("write-scenes", write_scenes)(
        selection, plain_queries, writer, path=workspace.scenes, seed=config.scenes.seed
    )
    queries = scenes.queries
    rows = index_corpora(build, stage)
    edits = stage("notice-edits", notice_edits)(selection, log, workspace)

    def planned(only_generated: Mapping[str, str | None]) -> Plan:
        plan = stage("plan-rounds", make_plan)(
            selection,
            edits,
            log,
            own=own,
            pictures=pictures,
            inspector=inspector,
            config=config,
            only_generated=only_generated,
        )
        return scenes.hold_back(plan)

    def judged_and_picked(plan: Plan) -> Plan:
        plan = stage("judge", judge_offers)(plan, queries, judge, path=workspace.judgements, config=config)
        return stage("pick-automatically", pick_automatically)(
            plan, kept=kept, workspace=workspace, log=log, pictures=pictures, inspector=inspector, config=config.review
        )

    def generated(plan: Plan) -> Plan:
        return judged_and_picked(
            stage("generate", generate_pictures, network=True)(plan, queries, generator, shortlister, config)
        )

    plan = planned({})

    # Photos, for the sentences that need some.
    search = build.search(rows, dry_run=dry_run)
    shortlists = Shortlists(
        build.cache, build.store, queries, config, search_signature=search.signature, ocr_version=inspector.ocr_version
    )
    rankings = stage("search", search_photos, network=True)(plan, shortlists, search, pictures, config)
    plan = stage("screen", screen_photos, network=True)(
        plan, rankings, shortlists, shortlister, config.search.candidates
    )
    plan = judged_and_picked(plan)

    # Generated pictures, where no photo fits. In a pair that is generated whole, the edit comes last.
    if not (options.partial or dry_run):
        plan = wait_for_photos(plan, kept, config)
    whole_pairs = choose_whole_pairs(plan, log, pictures, path=workspace.drawn_first, config=config.generation)
    plan = generated(plan_first_pictures(plan, whole_pairs, planned))
    if whole_pairs:
        plan = generated(plan_edits(plan, whole_pairs, planned))
    plan = send_back_orphans(plan, pictures)
    if dry_run:
        lines = estimate_requests(
            plan, writer=writer, judge=judge, generator=generator, proposals=search.proposals, config=config
        )
        return ExplicaStatus(notices=lines), Awaited({}, [])

    # What is still open goes to people.
    holders = Holders(plan, pictures, inspector, reuse=config.review.reuse_pictures)
    studio = despite_outage(stage("send-tasks", send_tasks, network=True))(
        plan,
        studio,
        holders=holders,
        workspace=workspace,
        log=log,
        pictures=pictures,
        inspector=inspector,
        config=config.review,
    )
    awaited = stage("await-pictures", await_pictures)(plan, pictures, build.given_up)
    counts = stage("count-funnel", count_progress)(
        plan,
        selection=selection,
        edits=edits,
        log=log,
        rejects=rejects,
        proposals=search.proposals,
        scenes=scenes,
        judgements=read_judgements(workspace.judgements),
        generated=generator.made_so_far,
        config=config,
    )

    status = finish_build(
        build,
        stage,
        options,
        status=complete_status(counts, corpus=rows.counts, studio=studio, awaited=awaited, log_size=log.size),
        log=log,
        study_rules=study_rules(log, selection.table.pairs, config.study),
        gather=partial(
            stage("gather-pairs", gather_pairs),
            plan=plan,
            selection=selection,
            queries=queries,
            log=log,
            pictures=pictures,
            inspector=inspector,
            evidence=build.evidence,
            config=config,
        ),
        content=release_content,
        review_study=partial(stage("list-failures", note_failures), plan=plan),
        report=partial(
            stage("report", write_report),
            plan=plan,
            holders=holders,
            queries=queries,
            workspace=workspace,
            log=log,
            pictures=pictures,
            inspector=inspector,
            rejects=rejects,
            left_out=rows.name_dropped,
            config=config,
        ),
    )
    # This can take long, so it comes when nobody is waiting.
    despite_outage(stage("mark-taken", mark_taken))(workspace, PICK_FORM, studio, log)
    return status, awaited
