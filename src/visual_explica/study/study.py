"""A workspace's study. A build pulls its answers, releases them, and sends what is still to be asked."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TypeVar

from visual_explica.annotation.label_studio.connection import connect, find_server
from visual_explica.annotation.votes import LEAD
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.fit_tasks import why_unfit
from visual_explica.evaluation.items import rows_by_table
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import read_manifest
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import Row
from visual_explica.study import progress
from visual_explica.study.counting import Count, Rater, count_answers, count_these
from visual_explica.study.design import Design
from visual_explica.study.due import Due, due_by_list
from visual_explica.study.exposure import Pickers
from visual_explica.study.findings import Findings, TaskVotes, find_votes
from visual_explica.study.form import list_form
from visual_explica.study.link.access import Access
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.planning import link_progress, open_questions
from visual_explica.study.link.roster import Roster
from visual_explica.study.pictures import ShownPictures, files_showing
from visual_explica.study.project import ListProject
from visual_explica.study.questions import (
    Wanted,
    copy_pictures,
    deal_new_questions,
    new_entries,
    new_link_entries,
    read_or_create_consent,
    wanted_questions,
)
from visual_explica.study.records import LINK_LIST, Asked, StudyLog
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import Status
from visual_explica.workspace.study_status import RaterProgress, StudyStatus, TaskProgress

_log = logging.getLogger(__name__)

StatusT = TypeVar("StatusT", bound=Status)


@dataclass(frozen=True)
class StudyRules:
    """Holds what a recipe says about a workspace's study.

    `pickers` has what each person has already seen while picking. `banned` pictures are shown to nobody.
    """

    design: Design
    config: StudyConfig
    pickers: Pickers
    banned: Collection[str]


@dataclass(frozen=True)
class StudyPull:
    """Is the outcome of asking Label Studio for new answers: notices for the lead, and the `problem` if it failed."""

    notices: Sequence[str] = ()
    problem: str | None = None


def pull_study(workspace: Workspace, results: Cache) -> StudyPull:
    """Adds the raters' new answers to the study's log. An outage is no reason to fail the build."""
    if not workspace.study.exists():
        return StudyPull()
    server = find_server(workspace)
    if server is None:
        return StudyPull()
    log = StudyLog(workspace.study)
    pictures = ShownPictures(workspace.images)
    notices: list[str] = []
    try:
        with connect(server) as connection:
            for number in sorted({asked.list_number for asked in log.asked().values()} - {LINK_LIST}):
                project = ListProject(connection, workspace, list_form(number), results, pictures)
                notices += project.pull(log)
    except ServiceError as error:
        return StudyPull(notices, str(error))
    return StudyPull(notices)


class Study:
    """Runs a workspace's study, with the answers that its log held when this was made.

    The study is on once its log exists. Until then it sends nothing and finds nothing, but can be planned.
    """

    def __init__(self, workspace: Workspace, rules: StudyRules, pulled: StudyPull, results: Cache) -> None:
        self.is_on = workspace.study.exists()
        self.log = StudyLog(workspace.study)
        self.notices = pulled.notices
        self._problem = pulled.problem
        self._workspace = workspace
        self._design = rules.design
        self._config = rules.config
        self._pickers = rules.pickers
        self._banned = set(rules.banned)
        self._cache = results
        self._pictures = ShownPictures(workspace.images)
        self._rows_of = cache(partial(rows_by_table, tasks=self._design.tasks))

    def findings(self, rows: Mapping[str, Sequence[Row]], release: ReleaseConfig) -> Findings:
        """Returns what the study adds to a release of these rows, which are by their table's label."""
        asked_tasks = {asked.task for asked in self.log.asked().values()}
        with_votes = []
        for task in self._design.tasks:
            if task.name not in asked_tasks or why_unfit(task, rows.get(task.table.label, ())):
                continue
            task_rows = self._design.rows(task, rows.get(task.table.label, ()))
            task_votes = self._votes(task, task_rows, release)
            if task_votes.all_votes:
                with_votes.append(task_votes)

        raters = self._count.raters.values()
        left_out = [rater for rater in raters if not rater.is_trusted]
        kept = [rater for rater in raters if rater.flag and rater.is_trusted]
        return Findings(tasks=with_votes, left_out=len(left_out), config=self._config, rows=rows, kept=len(kept))

    def latest_findings(self) -> Findings:
        """Returns the findings about the latest release. They are empty without a study or without a release."""
        release = self._studied_release()
        if release is None:
            return Findings()
        return self.findings(self._rows_of(release), _settings_of(release))

    def is_complete(self) -> bool:
        """Returns whether the latest release has all the answers that it is to get. Without a study, it has."""
        release = self._studied_release()
        if release is None:
            return True
        missing = self._missing(self._wanted(release))
        # Someone who is still answering may yet take an answer back, or fail their checks.
        return not any(missing.values()) and all(rater.state != "answering" for rater in self.raters())

    def awaits_release(self) -> bool:
        """Returns whether the study is complete, and the latest release lacks some of its answers."""
        release = self._studied_release()
        if release is None or not self.is_complete():
            return False
        return self.latest_findings().for_release().sha256 != read_manifest(release).study_sha256

    def plan(self) -> StudyStatus:
        """Returns the status that the study would have once its questions were sent.

        Nothing is logged or sent. The default consent text, the practice cards and the link's secrets are written.
        """
        release = self._latest_release()
        if release is None:
            raise InputError(f"{self._workspace.root} has no release to study. Build one, with --partial if need be.")
        wanted = self._wanted(release)
        left_out = self._design.left_out(self._config, self._rows_of(release))
        if left_out and not wanted:
            raise InputError(
                " ".join([*left_out, "Study another task, or a release whose items have several answers."])
            )
        for reason in left_out:
            _log.warning("%s", reason)
        new = self._prepare_entries(wanted)
        lists = due_by_list([*self.log.asked().values(), *new], self._missing_from_lists(wanted))
        return self._status(release, wanted, lists, unlogged=new)

    def advance(self, status: StatusT) -> StatusT:
        """Sends what is due, and returns the build's status with the study's added."""
        study_status = self._send()
        update = {
            "study": study_status,
            "notices": [*status.notices, *self.notices],
            "decisions": status.decisions + self.log.size,
        }
        return status.model_copy(update=update)

    def _send(self) -> StudyStatus | None:
        """Deals out the latest release's new questions, and brings every list in line with what it lacks."""
        release = self._studied_release()
        if release is None:
            return None
        wanted = self._wanted(release)
        self._pictures.withhold(self._banned, self.log.asked().values())
        self._log_new_entries(release, wanted)
        if self._config.link:
            self._opening(wanted, self.log.asked()).write(self._workspace.opening)
        elif self._workspace.opening.exists():
            # Those who have a share can finish it, and nobody else gets one.
            self._opening({}, self.log.asked()).write(self._workspace.opening)
        lists = due_by_list(self.log.asked().values(), self._missing_from_lists(wanted))
        urls = self._send_lists(lists)
        status = self._status(release, wanted, lists)
        for study_list in status.lists:
            study_list.url = urls.get(study_list.number)
        return status

    def _prepare_entries(self, wanted: Wanted) -> list[Asked]:
        """Returns the entries that the log lacks, after writing the consent text and the cards that they need."""
        logged = self.log.asked()
        questions = deal_new_questions(wanted, logged, self._count, self._design)
        consent_text = read_or_create_consent(self._workspace.consent)
        entries = new_entries(
            questions, logged, consent_text=consent_text, design=self._design, pictures=self._pictures
        )
        if self._config.link:
            entries += new_link_entries(
                wanted, logged, consent_text=consent_text, design=self._design, pictures=self._pictures
            )
        return entries

    def _opening(self, wanted: Wanted, entries: Mapping[str, Asked]) -> Opening:
        return open_questions(wanted, entries, design=self._design, config=self._config, pickers=self._pickers)

    def _missing_from_lists(self, wanted: Wanted) -> dict[str, int]:
        """Returns the votes that Label Studio is to get. With the link, any lists that it has are closed."""
        return dict.fromkeys(wanted, 0) if self._config.link else self._missing(wanted)

    def _log_new_entries(self, release: Path, wanted: Wanted) -> None:
        """Logs the entries that the log lacks, once the pictures of all wanted questions are in the workspace."""
        now = datetime.now(UTC)
        entries = self._prepare_entries(wanted)
        copied = copy_pictures(release, wanted, [*entries, *self.log.asked().values()], self._pictures)
        records = []
        for asked in entries:
            pictures = copied.get(asked.question_id, asked.pictures)
            records.append(asked.model_copy(update={"at": now, "pictures": pictures}))
        self.log.append(records)

    def _send_lists(self, lists: Mapping[int, Sequence[Due]]) -> dict[int, str | None]:
        """Updates each list's project in Label Studio, and returns the projects' addresses by the lists' numbers.

        Nothing is sent without a server, or if the pull failed. An outage ends the exchange and becomes the study's
        problem. It is no reason to fail the build.
        """
        if self._problem:
            return {}
        server = find_server(self._workspace)
        if server is None:
            return {}
        withheld = files_showing(self._banned, self.log.asked().values())
        urls = {}
        try:
            with connect(server) as connection:
                for number, entries in lists.items():
                    project = ListProject(connection, self._workspace, list_form(number), self._cache, self._pictures)
                    people = self._people(connection.own_email)
                    project.send(entries, people, logged=self.log.answers(), withheld=withheld)
                    urls[number] = project.url
        except ServiceError as error:
            self._problem = str(error)
        return urls

    def _people(self, lead_address: str) -> list[Rater]:
        """Returns the raters, and the pickers who might become raters."""
        people = list(self._count.raters.values())
        picker_addresses = {lead_address if picker == LEAD else picker for picker in self._pickers}
        for address in picker_addresses - self._count.raters.keys():
            picked = set(self._pickers.get(address, ()))
            if address == lead_address:
                picked.update(self._pickers.get(LEAD, ()))
            people.append(Rater(address, picked))
        return people

    def _status(
        self, release: Path, wanted: Wanted, lists: Mapping[int, Sequence[Due]], unlogged: Sequence[Asked] = ()
    ) -> StudyStatus:
        """`unlogged` are the entries that a dry run would add to the log."""
        count = self._count
        pseudonyms = self.log.pseudonyms()
        list_counts = [progress.list_progress(number, entries, count, pseudonyms) for number, entries in lists.items()]
        hours_left = progress.hours_left(sum(self._missing(wanted).values()), list_counts, lists, count)
        link = None
        if self._config.link:
            entries = self.log.asked() | {asked.question_id: asked for asked in unlogged}
            opening = self._opening(wanted, entries)
            roster = Roster(opening, self._design.tasks)
            roster.add([*self.log.decisions, *unlogged])
            access = Access.read_or_create(self._workspace.link)
            link = link_progress(roster, opening, access, [task.name for task in self._design.tasks])
            hours_left = round(link.places_needed * link.minutes_each / 60, 2)
        votes_sha256 = self.latest_findings().for_release().sha256
        return StudyStatus(
            release=release.name,
            tasks=self._task_progress(wanted, _settings_of(release)),
            lists=[] if link else list_counts,
            link=link,
            raters=self.raters(),
            uncounted=progress.uncounted_by_cause(count, wanted),
            hours_left=hours_left,
            is_timed=progress.is_timed(count) and not link,
            is_released=votes_sha256 == read_manifest(release).study_sha256,
            problem=self._problem,
        )

    def raters(self) -> list[RaterProgress]:
        """Returns a summary of each rater's work."""
        return progress.rater_progress(self._count, self.log, self._config)

    def why_keeping_is_useless(self, address: str) -> str | None:
        """Returns why none of a rater's answers would count even if the lead kept them, or None if some might."""
        count = count_these(
            [answer for answer in self.log.versions() if answer.annotator == address],
            entries=self.log.asked(),
            rulings={address: "keep"},
            tasks=self._design.tasks,
            pickers=self._pickers,
            config=self._config,
        )
        if address in count.raters and not count.raters[address].has_agreed:
            return "they have not agreed to the consent form"
        causes = sorted({cause for counts in count.uncounted.values() for cause in counts})
        if causes and not count.votes:
            return f"all their answers are left out for another cause ({', '.join(causes)})"
        return None

    def _task_progress(self, wanted: Wanted, release: ReleaseConfig) -> list[TaskProgress]:
        rows_by_task = defaultdict(list)
        for task, row in wanted.values():
            rows_by_task[task].append(row)
        return [progress.task_progress(self._votes(task, rows, release)) for task, rows in rows_by_task.items()]

    @cached_property
    def _count(self) -> Count:
        return count_answers(self.log, self._design.tasks, self._pickers, self._config)

    def _votes(self, task: Task, rows: Sequence[Row], release: ReleaseConfig) -> TaskVotes:
        pseudonyms = self.log.pseudonyms()
        return find_votes(task, rows, self._count, pseudonyms=pseudonyms, release=release, raters=self._config.raters)

    def _wanted(self, release: Path) -> Wanted:
        rows = self._rows_of(release)
        settings = _settings_of(release)
        return wanted_questions(
            self._design,
            self._config,
            rows=rows,
            release=settings,
            banned=self._banned,
            logged=self.log.asked().values(),
        )

    def _missing(self, wanted: Wanted) -> dict[str, int]:
        """Returns how many more votes each wanted question needs, by its id."""
        missing = {}
        for question_id in wanted:
            votes = self._count.votes.get(question_id, ())
            missing[question_id] = max(0, self._config.raters - len(votes))
        return missing

    def _studied_release(self) -> Path | None:
        """Returns the latest release, or None if there is none or the study is not on."""
        return self._latest_release() if self.is_on else None

    def _latest_release(self) -> Path | None:
        releases = list_releases(self._workspace.releases)
        return releases[-1] if releases else None


def _settings_of(release: Path) -> ReleaseConfig:
    """Returns the settings with which a release was written. They decide how its pictures are rendered."""
    return ReleaseConfig.model_validate(read_manifest(release).config["release"])
