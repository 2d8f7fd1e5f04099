"""Sums up each rater's work, for the lead who rules on it and pays for it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median

from visual_explica.core.printed_tables import spreadsheet_text
from visual_explica.core.settings import StudyConfig
from visual_explica.study.counting import Count
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.roster import Roster
from visual_explica.study.records import StudyLog
from visual_explica.workspace.study_status import RaterProgress


def rater_progress(count: Count, log: StudyLog, config: StudyConfig) -> list[RaterProgress]:
    """Returns a summary of each rater's work."""
    counted = Counter(vote.rater for votes in count.votes.values() for vote in votes)
    pseudonyms = log.pseudonyms()
    pay_rulings = log.pay_rulings()
    roster = Roster(Opening(), ())
    roster.add(log.decisions)
    outcomes = {address: visit.finish.outcome for address, visit in roster.visits.items() if visit.finish}
    now = datetime.now(UTC)
    return [
        RaterProgress(
            name=pseudonyms[address],
            address=address,
            answers=rater.answers,
            skipped=rater.skipped,
            counted=counted[address],
            checks=len(rater.checks),
            failed_checks=rater.failed_checks,
            median_seconds=round(median(rater.seconds), 1) if rater.seconds else None,
            flag=rater.flag,
            ruling=rater.ruling,
            state=roster.visits[address].state(config, now),
            outcome=outcomes.get(address),
            pay_ruling=pay_rulings.get(address),
        )
        for address, rater in count.raters.items()
    ]


def with_rulings(raters: Sequence[RaterProgress], log: StudyLog) -> list[RaterProgress]:
    """Returns the summaries with the lead's rulings as the log has them now."""
    rulings = log.rulings()
    pay_rulings = log.pay_rulings()
    return [
        rater.model_copy(update={"ruling": rulings.get(rater.address), "pay_ruling": pay_rulings.get(rater.address)})
        for rater in raters
    ]


def payments_csv(raters: Sequence[RaterProgress]) -> str:
    """Returns a table of all raters, in which no id can act as a formula."""
    rows: list[list[object]] = [
        ["id", "rater", "state", "approve", "outcome", "answers", "counted", "failed_checks", "flag", "remark"]
    ]
    for rater in raters:
        standing = [rater.address, rater.name, rater.state, "yes" if rater.is_to_be_paid else "no", rater.outcome or ""]
        rows.append([*standing, rater.answers, rater.counted, rater.failed_checks, rater.flag or "", rater.remark])
    return spreadsheet_text(rows)
