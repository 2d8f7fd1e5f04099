"""Lists who is to be paid. Whether their answers count is another decision, and has no part in this one."""

from collections.abc import Sequence

from visual_explica.core.printed_tables import spreadsheet_text
from visual_explica.workspace.study_status import RaterProgress


def payments_csv(raters: Sequence[RaterProgress]) -> str:
    """Returns a table of all raters, in which no id can act as a formula."""
    rows: list[list[object]] = [
        ["id", "rater", "state", "approve", "outcome", "answers", "counted", "failed_checks", "flag"]
    ]
    for rater in raters:
        standing = [rater.address, rater.name, rater.state, "yes" if rater.is_to_be_paid else "no", rater.outcome or ""]
        rows.append([*standing, rater.answers, rater.counted, rater.failed_checks, rater.flag or ""])
    return spreadsheet_text(rows)
