"""The explica recipe, as a page of calls."""

from visual_explica.annotation.label_studio.exchange import pull_answers
from visual_explica.core.status import Status
from visual_explica.generation.generator import Generator
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.form import PICK_FORM
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.shortlists import Shortlists
from visual_explica.recipes.explica.steps.candidates import (
    Shortlister,
    await_pictures,
    generate_pictures,
    screen_photos,
    search_photos,
)
from visual_explica.recipes.explica.steps.counting import count_progress
from visual_explica.recipes.explica.steps.planning import check_inputs, make_plan, notice_edits
from visual_explica.recipes.explica.steps.releasing import gather_pairs, release_pairs
from visual_explica.recipes.explica.steps.reporting import write_report
from visual_explica.recipes.explica.steps.reviewing import pick_automatically, send_tasks
from visual_explica.recipes.explica.study import note_failures, open_study
from visual_explica.recipes.explica.text.queries import write_queries
from visual_explica_flows.build import Build
from visual_explica_flows.indexing import index_corpora
from visual_explica_flows.stages import Stage, despite_outage


def build_explica(build: Build, stage: Stage, *, partial: bool, hold_votes: bool) -> tuple[Status, Awaited]:
    """Returns the status, and the pictures that it waits for."""
    home, pictures, inspector, embedder = build.workspace, build.pictures, build.inspector, build.embedder
    config, log, rejects = home.config(ExplicaConfig), PickLog(home.decisions), Rejects(home.rejects, build.cache)
    shortlister = Shortlister(pictures, build.given_up, inspector, embedder, rejects, config)
    generator = Generator(config.generation, build.store, build.notes, build.cache)

    selection = stage("read-pairs", check_inputs)(config)
    pull = stage("pull-answers", pull_answers, network=True)
    studio = despite_outage(lambda: pull(home, PICK_FORM, log, is_automatic=config.review.is_automatic))
    queries = stage("write-queries", write_queries, network=True)(selection.sentences, config.text, build.cache)
    rows = index_corpora(build, stage)
    edits = stage("notice-edits", notice_edits)(selection, log, home)
    plan = stage("plan-rounds", make_plan)(selection, edits, log, pictures, inspector, config)
    search = build.search(rows)
    searched = None if pictures.away() else (search.signature, inspector.ocr_version)
    shortlists = Shortlists(build.cache, build.store, queries, searched, config)
    rankings = stage("search", search_photos, network=True)(plan, shortlists, search, pictures, config)
    plan = stage("screen", screen_photos, network=True)(
        plan, rankings, shortlists, shortlister, config.search.candidates
    )
    plan = stage("pick-automatically", pick_automatically)(plan, home, log, inspector, config.review)
    plan = stage("generate", generate_pictures, network=True)(plan, queries, generator, shortlister, config)
    plan = stage("pick-automatically", pick_automatically)(plan, home, log, inspector, config.review)
    send = stage("send-tasks", send_tasks, network=True)
    studio = despite_outage(lambda: send(plan, studio, home, log, pictures, inspector, config.review))

    awaited = stage("await-pictures", await_pictures)(plan, pictures, build.given_up)
    count = stage("count-funnel", count_progress)
    status = count(plan, selection, edits, rows.counts, awaited, studio, log, rejects, config)
    study = open_study(home, log, selection.table.pairs, config, build.cache)
    stage("pull-study", study.pull)()
    hold_votes = hold_votes and not study.is_complete()
    gather = stage("gather-pairs", gather_pairs)
    ready = gather(plan, selection, status, log, pictures, inspector, queries, build.evidence, study, config)
    status = stage("release", release_pairs)(
        ready, home.releases, build.store, log, partial=partial, hold_votes=hold_votes
    )
    status = stage("send-study", study.advance)(status)
    status = stage("list-failures", note_failures)(status, study, plan)
    stage("report", write_report)(plan, status, queries, home, log, pictures, inspector, rejects, config)
    return status, awaited
