"""The chronology recipe, as a page of calls."""

from visual_explica.annotation.label_studio.exchange import pull_answers
from visual_explica.core.status import Status
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.chronology.checking.checks import check_pictures
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import drop_copies, list_pictures, screen_pictures
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.steps.counting import count_standings
from visual_explica.recipes.chronology.steps.planning import draw_sample, read_inputs, read_released
from visual_explica.recipes.chronology.steps.releasing import gather_items, release_items
from visual_explica.recipes.chronology.steps.reporting import report_pictures
from visual_explica.recipes.chronology.steps.reviewing import await_entries, send_checks
from visual_explica.recipes.chronology.study import open_study
from visual_explica_flows.build import Build
from visual_explica_flows.indexing import index_corpora
from visual_explica_flows.stages import Stage, despite_outage


def build_chronology(build: Build, stage: Stage, *, partial: bool, hold_votes: bool) -> tuple[Status, Awaited]:
    """Returns the status, and the pictures that it waits for."""
    home, pictures, inspector = build.workspace, build.pictures, build.inspector
    config, log = home.config(ChronologyConfig), CheckLog(home.decisions)

    inputs = stage("read-inputs", read_inputs)(config)
    released = stage("read-released", read_released)(home.releases, config)
    pull = stage("pull-answers", pull_answers, network=True)
    studio = despite_outage(lambda: pull(home, CHECK_FORM, log, is_automatic=config.review.is_automatic))
    rows = index_corpora(build, stage)
    entries = stage("read-dates", list_pictures, network=True)(rows, pictures, inputs.eras, log.settled())
    entries = stage("screen", screen_pictures)(entries, inspector, config.screening)
    entries = stage("drop-copies", drop_copies)(entries, inspector, log.decided(), released.splits, log.banned())
    awaited = stage("await-pictures", await_entries)(entries, pictures, build.given_up)
    standings = stage("check", check_pictures)(entries, log, awaited.reasons, config.review)
    send = stage("send-tasks", send_checks, network=True)
    studio = despite_outage(lambda: send(standings, studio, home, log, pictures, config.review))

    sample = stage("sample-items", draw_sample)(standings, inputs, released, inspector, config.items)
    count = stage("count-funnel", count_standings)
    status = count(standings, sample, inputs.events, rows.counts, awaited, studio, log, config)
    study = open_study(home, log, config, build.cache)
    stage("pull-study", study.pull)()
    hold_votes = hold_votes and not study.is_complete()
    gather = stage("gather-items", gather_items)
    ready = gather(standings, sample, status, log, pictures, inspector, build.evidence, study, config)
    status = stage("release", release_items)(
        ready, home.releases, build.store, log, partial=partial, hold_votes=hold_votes
    )
    status = stage("send-study", study.advance)(status)
    stage("report", report_pictures)(standings, sample, status, home, log, pictures)
    return status, awaited
