"""A workspace's study. A build pulls its answers, releases them, and sends what is still to be asked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from visual_explica.annotation.label_studio.connection import Connection, connect, find_server
from visual_explica.annotation.label_studio.forms import SCREENS
from visual_explica.annotation.votes import LEAD
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import write_atomically
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.core.status import Status
from visual_explica.core.study_status import StudyStatus
from visual_explica.core.tables import decode_text
from visual_explica.core.workspace import Workspace
from visual_explica.evaluation.items import PictureFiles, first_items
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import read_labels, read_manifest
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import Row
from visual_explica.study import progress
from visual_explica.study.counting import Count, Rater, count_answers
from visual_explica.study.design import Design, question_id
from visual_explica.study.exposure import Pickers
from visual_explica.study.findings import Findings, TaskVotes, find_votes
from visual_explica.study.form import list_form
from visual_explica.study.lists import consent, deal, screen_of, with_practice_and_checks
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.project import EVERYONE, Due, ListProject
from visual_explica.study.records import Asked, StudyLog

StatusT = TypeVar("StatusT", bound=Status)


@dataclass(frozen=True)
class StudyRules:
    """What a recipe says about a workspace's study.

    `pickers` has what each person has already seen while picking. `banned` pictures are shown to nobody.
    """

    design: Design
    config: StudyConfig
    pickers: Pickers
    banned: Collection[str]


@dataclass(frozen=True)
class StudyPull:
    """The outcome of asking Label Studio for new answers: notices for the lead, and the `problem` if it failed."""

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
            for number in sorted({asked.list_number for asked in log.asked().values()}):
                notices += ListProject(connection, workspace, list_form(number), results, pictures).pull(log)
    except ServiceError as error:
        return StudyPull(notices, str(error))
    return StudyPull(notices)


def write_consent(workspace: Workspace) -> None:
    """Writes the default consent text, unless the workspace already has one."""
    if not workspace.consent.exists():
        write_atomically(workspace.consent, (files(SCREENS) / "consent.txt").read_bytes())


class Study:
    """A workspace's study, with the answers that its log held when this was made. It does nothing without a log."""

    def __init__(self, workspace: Workspace, rules: StudyRules, pulled: StudyPull, results: Cache) -> None:
        self.is_on = workspace.study.exists()
        self.log = StudyLog(workspace.study)
        self._workspace = workspace
        self._design = rules.design
        self._config = rules.config
        self._pickers = rules.pickers
        self._banned = set(rules.banned)
        self._cache = results
        self._pictures = ShownPictures(workspace.images)
        self.notices = pulled.notices
        self._problem = pulled.problem
        self._rows = cache(self._read_rows)

    def findings(self, rows: Mapping[str, Sequence[Row]], release: ReleaseConfig) -> Findings:
        """For a release of these rows, which are by their table's label."""
        asked = {each.task for each in self.log.asked().values()}
        tasks = (task for task in self._design.tasks if task.name in asked)
        found = (self._votes(task, self._design.rows(task, rows.get(task.table.label, ())), release) for task in tasks)
        left_out = sum(not rater.is_trusted for rater in self._count.raters.values())
        kept = sum(rater.is_trusted and bool(rater.flag) for rater in self._count.raters.values())
        return Findings([each for each in found if any(each.votes.values())], left_out, self._config, rows, kept)

    def is_complete(self) -> bool:
        """Whether the latest release has all the answers that it is to get."""
        wanted = self._wanted(latest) if self.is_on and (latest := self._latest()) else ()
        return not any(map(self._missing, wanted))

    def plan(self) -> StudyStatus:
        """As it would be once sent. Nothing is logged."""
        if (latest := self._latest()) is None:
            raise InputError(f"{self._workspace.root} has no release to study. Build one, with --partial if need be.")
        wanted = self._wanted(latest)
        return self._status(latest, wanted, self._due([*self.log.asked().values(), *self._additions(wanted)], wanted))

    def advance(self, status: StatusT) -> StatusT:
        """Sends what is due, and returns the status with the study's."""
        study = self._send()
        update = {
            "study": study,
            "notices": [*status.notices, *self.notices],
            "decisions": status.decisions + self.log.size,
        }
        return status.model_copy(update=update)

    def _send(self) -> StudyStatus | None:
        """Deals out the latest release's new questions, and brings every list in line with what it lacks."""
        if not self.is_on or (latest := self._latest()) is None:
            return None
        wanted, now = self._wanted(latest), datetime.now(UTC)
        additions = self._additions(wanted)
        shown = self._show(latest, wanted, [*additions, *self.log.asked().values()])
        self.log.append(
            each.model_copy(update={"at": now, "pictures": shown.get(each.question_id, each.pictures)})
            for each in additions
        )
        asked = list(self.log.asked().values())
        lists, urls = self._due(asked, wanted), {}
        withheld = {name for each in asked if self._banned.intersection(each.image_ids) for name in each.pictures}
        withheld = {name for name in withheld if self._pictures.path(name).exists()}
        with self._connected() as connection:
            for number, due in lists.items() if connection else ():
                project, people = self._project(connection, number), self._people(connection)
                members = [each.address for each in people if number in each.lists]
                project.send(due, partial(_barred, people), members, self.log.answers(), withheld)
                urls[number] = project.url
            for name in withheld if connection else ():
                self._pictures.hide(name)
        status = self._status(latest, wanted, lists)
        for each in status.lists:
            each.url = urls.get(each.number)
        return status

    def latest_findings(self) -> Findings:
        latest = self._latest() if self.is_on else None
        return self.findings(self._rows(latest), _rendering(latest)) if latest else Findings()

    @cached_property
    def _count(self) -> Count:
        return count_answers(self.log, self._design.tasks, self._pickers, self._config)

    def _latest(self) -> Path | None:
        return next(reversed(list_releases(self._workspace.releases)), None)

    def _read_rows(self, release: Path) -> dict[str, list[Row]]:
        tables = {task.table.label: task.table for task in self._design.tasks}
        return {label: read_labels(release, table) for label, table in tables.items()}

    def _wanted(self, release: Path) -> dict[str, tuple[Task, Row]]:
        """By the id of their question."""
        rows, rendering = self._rows(release), _rendering(release)
        return {
            question_id(task, row, rendering): (task, row)
            for task in self._design.chosen(self._config, rows)
            for row in self._design.rows(task, first_items(task, rows[task.table.label], self._config.limit))
            if self._banned.isdisjoint(each.image_id for each in task.table.pictures(row))
        }

    def _missing(self, question: str) -> int:
        return max(0, self._config.raters - len(self._count.votes.get(question, ())))

    def _additions(self, wanted: Mapping[str, tuple[Task, Row]]) -> list[Asked]:
        """A question that was withdrawn before anyone met it spoils nothing."""
        asked, live = self.log.asked(), set(wanted).union(*(rater.met for rater in self._count.raters.values()))
        dealt = [each for each in asked.values() if each.role == "question" and each.question_id in live]
        new = [self._question(name, *wanted[name]) for name in wanted if name not in asked]
        by_list = defaultdict[int, list[Asked]](list, {each.list_number: [] for each in asked.values()})
        for question in deal(new, dealt):
            by_list[question.list_number].append(question)
        write_consent(self._workspace)
        if not (text := "\n".join(decode_text(self._workspace.consent.read_bytes()).splitlines()).strip()):
            raise InputError(
                f"{self._workspace.consent} is empty. Write the consent text, or delete it for the default."
            )
        additions: list[Asked] = []
        for number, questions in sorted(by_list.items()):
            first = consent(number, text)
            additions += [first] * (first.question_id not in asked or asked[first.question_id].text != text)
            practised = {each.task for each in asked.values() if each.role == "practice" and each.list_number == number}
            additions += (
                with_practice_and_checks(questions, practised, self._design, self._pictures) if questions else ()
            )
        return additions

    def _question(self, name: str, task: Task, row: Row) -> Asked:
        image_ids = [each.image_id for each in task.table.pictures(row)]
        own = {
            "question_id": name,
            "key": row["key"],
            "image_ids": image_ids,
            "disclosure": self._design.disclosure(task, row),
        }
        return Asked.model_validate(screen_of(task, row) | own)

    def _show(
        self, release: Path, wanted: Mapping[str, tuple[Task, Row]], asked: Sequence[Asked]
    ) -> dict[str, tuple[str, ...]]:
        """Copies the pictures that wanted questions lack into the workspace, and returns their hashes."""
        lacking: dict[Task, dict[str, Row]] = defaultdict(dict)
        for each in (each for each in asked if each.question_id in wanted):
            if not each.at or not all(self._pictures.path(name).exists() for name in each.pictures):
                task, row = wanted[each.question_id]
                lacking[task][each.question_id] = row
        shown = {}
        for task, rows in lacking.items():
            paths = PictureFiles(release).write(task, list(rows.values()))
            for name, row in rows.items():
                shown[name] = tuple(self._pictures.add(path.read_bytes()) for path in paths[row["key"]])
        return shown

    def _due(self, asked: Sequence[Asked], wanted: Collection[str]) -> dict[int, list[Due]]:
        """By list. Its consent, practice and checks are open for as long as any of its questions is."""
        latest = {each.question_id: each for each in asked}.values()
        unfinished = {
            (e.list_number, e.task) for e in latest if e.question_id in wanted and self._missing(e.question_id)
        }
        open_lists = {number for number, _ in unfinished}
        lists = defaultdict(list)
        for each in latest:
            if each.role != "question":
                is_open = (
                    (each.list_number, each.task) in unfinished
                    if each.role == "practice"
                    else each.list_number in open_lists
                )
                lists[each.list_number].append(Due(each, EVERYONE * is_open))
            elif each.question_id in wanted:
                lists[each.list_number].append(Due(each, self._missing(each.question_id)))
        return dict(sorted(lists.items()))

    def _people(self, connection: Connection) -> list[Rater]:
        """The raters, and the pickers who might become some."""
        lead = connection.own_email
        pickers = {lead if who == LEAD else who for who in self._pickers} - self._count.raters.keys()
        seen = {
            who: {*self._pickers.get(who, ()), *(self._pickers.get(LEAD, ()) if who == lead else ())} for who in pickers
        }
        return [*self._count.raters.values(), *(Rater(who, picked) for who, picked in seen.items())]

    def _votes(self, task: Task, rows: Sequence[Row], release: ReleaseConfig) -> TaskVotes:
        return find_votes(task, rows, self._count, self.log.pseudonyms(), release, self._config.raters)

    def _status(
        self, release: Path, wanted: Mapping[str, tuple[Task, Row]], lists: Mapping[int, Sequence[Due]]
    ) -> StudyStatus:
        count, names, rows = self._count, self.log.pseudonyms(), defaultdict(list)
        for task, row in wanted.values():
            rows[task].append(row)
        counts = [progress.list_progress(number, due, count, names) for number, due in lists.items()]
        seconds, is_timed = progress.seconds_per_answer(count)
        introductions = sum(e.people_needed * sum(d.missing == EVERYONE for d in lists[e.number]) for e in counts)
        uncounted = sum((count.uncounted.get(name, Counter()) for name in wanted), Counter())
        return StudyStatus(
            release=release.name,
            tasks=[progress.task_progress(self._votes(task, each, _rendering(release))) for task, each in rows.items()],
            lists=counts,
            raters=progress.rater_progress(count, names),
            uncounted={str(cause): number for cause, number in uncounted.items()},
            hours_left=round((sum(map(self._missing, wanted)) + introductions) * seconds / 3600, 2),
            is_timed=is_timed,
            is_released=self.latest_findings().for_release().sha256 == read_manifest(release).study_sha256,
            problem=self._problem,
        )

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """Yields None without a server. An outage ends the exchange, and is no reason to fail the build."""
        if not self.is_on or self._problem or (server := find_server(self._workspace)) is None:
            yield None
            return
        try:
            with connect(server) as connection:
                yield connection
        except ServiceError as error:
            self._problem = str(error)

    def _project(self, connection: Connection, number: int) -> ListProject:
        return ListProject(connection, self._workspace, list_form(number), self._cache, self._pictures)


def _barred(people: Sequence[Rater], asked: Asked) -> list[str]:
    return [each.address for each in people if asked.role == "question" and not each.may_answer(asked)]


def _rendering(release: Path) -> ReleaseConfig:
    return ReleaseConfig.model_validate(read_manifest(release).config["release"])
