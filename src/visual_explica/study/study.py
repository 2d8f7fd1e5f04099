"""A workspace's study as its log stands: what is wanted of the latest release, and what people have answered."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.fit_tasks import why_unfit
from visual_explica.evaluation.items import rows_by_table
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import read_manifest
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import Row
from visual_explica.study.counting import Count, count_answers, count_these
from visual_explica.study.design import Design
from visual_explica.study.exposure import Pickers
from visual_explica.study.findings import Findings, TaskVotes, find_votes
from visual_explica.study.questions import Wanted, wanted_questions
from visual_explica.study.raters import rater_progress
from visual_explica.study.records import StudyLog
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.study_status import RaterProgress


@dataclass(frozen=True)
class StudyRules:
    """Holds what a recipe says about a workspace's study.

    `pickers` has what each person has already seen while picking. `banned` pictures are shown to nobody.
    """

    design: Design
    config: StudyConfig
    pickers: Pickers
    banned: Collection[str]


class Study:
    """Has the answers that the study's log held when this was made.

    The study is on once its log exists. Until then it finds nothing, but can be planned.
    """

    def __init__(self, workspace: Workspace, rules: StudyRules) -> None:
        self.workspace = workspace
        self.rules = rules
        self.is_on = workspace.study.exists()
        self.log = StudyLog(workspace.study)
        self.rows_of = cache(partial(rows_by_table, tasks=rules.design.tasks))

    @cached_property
    def count(self) -> Count:
        rules = self.rules
        return count_answers(self.log, rules.design.tasks, rules.pickers, rules.config)

    def latest_release(self) -> Path | None:
        releases = list_releases(self.workspace.releases)
        return releases[-1] if releases else None

    def studied_release(self) -> Path | None:
        """Returns the latest release, or None if there is none or the study is not on."""
        return self.latest_release() if self.is_on else None

    def wanted(self, release: Path) -> Wanted:
        """Returns the questions about the release that are to be answered."""
        return wanted_questions(
            self.rules.design,
            self.rules.config,
            rows=self.rows_of(release),
            release=settings_of(release),
            banned=self.rules.banned,
            logged=self.log.asked().values(),
        )

    def votes(self, task: Task, rows: Sequence[Row], release: ReleaseConfig) -> TaskVotes:
        pseudonyms = self.log.pseudonyms()
        raters = self.rules.config.raters
        return find_votes(task, rows, self.count, pseudonyms=pseudonyms, release=release, raters=raters)

    def findings(self, rows: Mapping[str, Sequence[Row]], release: ReleaseConfig) -> Findings:
        """Returns what the study adds to a release of these rows, which are by their table's label."""
        design = self.rules.design
        asked_tasks = {asked.task for asked in self.log.asked().values()}
        with_votes = []
        for task in design.tasks:
            if task.name not in asked_tasks or why_unfit(task, rows.get(task.table.label, ())):
                continue
            task_votes = self.votes(task, design.rows(task, rows.get(task.table.label, ())), release)
            if task_votes.all_votes:
                with_votes.append(task_votes)

        raters = self.count.raters.values()
        left_out = [rater for rater in raters if not rater.is_trusted]
        kept = [rater for rater in raters if rater.flag and rater.is_trusted]
        return Findings(tasks=with_votes, left_out=len(left_out), config=self.rules.config, rows=rows, kept=len(kept))

    def latest_findings(self) -> Findings:
        """Returns the findings about the latest release. They are empty without a study or without a release."""
        release = self.studied_release()
        if release is None:
            return Findings()
        return self.findings(self.rows_of(release), settings_of(release))

    def is_complete(self) -> bool:
        """Returns whether the latest release has all the answers that it is to get. Without a study, it has."""
        release = self.studied_release()
        if release is None:
            return True
        votes = self.count.votes
        has_all = all(len(votes.get(name, ())) >= self.rules.config.raters for name in self.wanted(release))
        # Someone who is still answering may yet take an answer back, or fail their checks.
        return has_all and all(rater.state != "answering" for rater in self.raters())

    def is_released(self, release: Path) -> bool:
        """Returns whether the release holds every answer that counts."""
        return self.latest_findings().for_release().sha256 == read_manifest(release).study_sha256

    def awaits_release(self) -> bool:
        """Returns whether the study is complete, and the latest release lacks some of its answers."""
        release = self.studied_release()
        return release is not None and self.is_complete() and not self.is_released(release)

    def raters(self) -> list[RaterProgress]:
        """Returns a summary of each rater's work."""
        return rater_progress(self.count, self.log, self.rules.config)

    def why_keeping_is_useless(self, address: str) -> str | None:
        """Returns why none of a rater's answers would count even if the lead kept them, or None if some might."""
        count = count_these(
            [answer for answer in self.log.versions() if answer.annotator == address],
            entries=self.log.asked(),
            rulings={address: "keep"},
            tasks=self.rules.design.tasks,
            pickers=self.rules.pickers,
            config=self.rules.config,
        )
        if address in count.raters and not count.raters[address].has_agreed:
            return "they have not agreed to the consent form"
        causes = sorted({cause for counts in count.uncounted.values() for cause in counts})
        if causes and not count.votes:
            return f"all their answers are left out for another cause ({', '.join(causes)})"
        return None


def settings_of(release: Path) -> ReleaseConfig:
    """Returns the settings with which a release was written. They decide how its pictures are rendered."""
    return ReleaseConfig.model_validate(read_manifest(release).config["release"])
