"""Why a picture or an event is left out. The values are stored: add to them, never rename them."""

from enum import StrEnum

from visual_explica.core import reasons
from visual_explica.core.reasons import Reason


class Omission(StrEnum):
    """An omission is a reason of this recipe's own for leaving something out. `MEANINGS` puts each in words."""

    NO_DATE = "no_date"
    DOUBTFUL_DATE = "doubtful_date"
    EXCLUDED_BY_LEAD = "excluded_by_lead"
    BANNED = "banned"
    PENDING = "pending"

    # What annotators can say.
    SHOWS_ITS_DATE = "shows_its_date"
    WRONG_DATE = "wrong_date"
    UNCLEAR_PICTURE = "unclear_picture"
    UNFIT = "unfit"

    # Why an event is left out.
    YEAR_IN_TEXT = "year_in_text"
    NOT_ONE_YEAR = "not_one_year"
    REPEATED = "repeated"


# The reasons for which an annotator can reject a picture. Where several are given equally often, the first counts.
REJECTIONS = (Omission.UNFIT, Omission.SHOWS_ITS_DATE, Omission.UNCLEAR_PICTURE, Omission.WRONG_DATE)

_SCREENING_REASONS = (Reason.VISIBLE_DATE, Reason.NEAR_DUPLICATE, Reason.TOO_SMALL, Reason.TOO_LONG)
MEANINGS: dict[str, str] = {
    Omission.NO_DATE: "its row has no date, or only that of an upload or a scan",
    Omission.DOUBTFUL_DATE: "its date needs a person",
    Omission.EXCLUDED_BY_LEAD: "the lead excluded it",
    Omission.BANNED: "the lead banned it, or a copy of it",
    Omission.PENDING: "it had yet to be checked or fetched",
    Omission.SHOWS_ITS_DATE: "people saw its date in it",
    Omission.WRONG_DATE: "people found its date wrong",
    Omission.UNCLEAR_PICTURE: "people could not tell what it shows",
    Omission.UNFIT: "people found it unsafe, private or otherwise unfit",
    Omission.YEAR_IN_TEXT: "its text gives its year away",
    Omission.NOT_ONE_YEAR: "its date is not one sure year",
    Omission.REPEATED: "another row has the same text",
    **{reason: reasons.MEANINGS[reason] for reason in _SCREENING_REASONS},
}
