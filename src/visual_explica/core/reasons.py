"""Every reason for which a picture is dropped. A recipe has its own for its items."""

from collections.abc import Mapping
from enum import StrEnum


class Reason(StrEnum):
    """The values are stored in workspaces and releases: add to them, never rename them."""

    # A picture is not indexed.
    NO_DERIVATIVES = "no_derivatives"
    NON_COMMERCIAL = "non_commercial"
    NOT_FREE = "not_free"
    UNKNOWN_LICENSE = "unknown_license"
    LICENSE_CONFLICT = "license_conflict"
    MALFORMED_ROW = "malformed_row"
    MISSING_FILE = "missing_file"
    DUPLICATE = "duplicate"
    UNSUPPORTED_FORMAT = "unsupported_format"
    DAMAGED = "damaged"
    TOO_LARGE = "too_large"

    # A URL is not indexed, or a candidate cannot be fetched again.
    MALFORMED_URL = "malformed_url"
    PRIVATE_ADDRESS = "private_address"
    ROBOTS_TXT = "robots_txt"
    OPTED_OUT = "opted_out"
    NOT_FOUND = "not_found"
    REFUSED = "refused"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    NOT_AN_IMAGE = "not_an_image"
    PLACEHOLDER = "placeholder"
    NOT_DOWNLOADED = "not_downloaded"
    CHANGED = "changed"

    # A URL has not been asked for yet.
    PUT_OFF = "put_off"
    NEEDS_CONTACT = "needs_contact"

    # A URL fails for now.
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    SERVER_ERROR = "server_error"
    RATE_LIMITED = "rate_limited"
    HOST_DEFERRED = "host_deferred"

    # A candidate is screened out.
    TIME_CUE = "time_cue"
    VISIBLE_DATE = "visible_date"
    HAS_TEXT = "has_text"
    SENTENCE_LEAK = "sentence_leak"
    MOSTLY_TEXT = "mostly_text"
    CAPTION = "caption"
    MONOCHROME = "monochrome"
    NOT_A_PHOTO = "not_a_photo"
    UNSAFE = "unsafe"
    TOO_SMALL = "too_small"
    TOO_LONG = "too_long"
    NEAR_DUPLICATE = "near_duplicate"
    NO_CHANGE = "no_change"
    JUDGED_UNFIT = "judged_unfit"
    JUDGE_REFUSED = "judge_refused"
    LOW_SCORE = "low_score"


PASSING_FAILURES = frozenset(
    (Reason.UNREACHABLE, Reason.TIMEOUT, Reason.SERVER_ERROR, Reason.RATE_LIMITED, Reason.HOST_DEFERRED)
)
# Why a picture that was indexed may be out of reach only for now. A drive can be mounted again.
LICENSE_NOT_ALLOWED = frozenset({Reason.NO_DERIVATIVES, Reason.NON_COMMERCIAL, Reason.UNKNOWN_LICENSE})
OUT_OF_REACH = PASSING_FAILURES | {Reason.MISSING_FILE}

# Why a request that would cost money or quota has not been made.
DRY_RUN = "This is a dry run."

MEANINGS: dict[str, str] = {
    Reason.NO_DERIVATIVES: "its license forbids changes",
    Reason.NON_COMMERCIAL: "its license forbids commercial use",
    Reason.NOT_FREE: "its wiki marks it as non-free, or for deletion",
    Reason.UNKNOWN_LICENSE: "its license is not known",
    Reason.LICENSE_CONFLICT: "its rows disagree on its license",
    Reason.MALFORMED_ROW: "its row cannot be read",
    Reason.MISSING_FILE: "its file is missing",
    Reason.DUPLICATE: "the same file is listed again",
    Reason.UNSUPPORTED_FORMAT: "its format cannot be read",
    Reason.DAMAGED: "its file is damaged",
    Reason.TOO_LARGE: "its file is too large",
    Reason.MALFORMED_URL: "its address is not one",
    Reason.PRIVATE_ADDRESS: "its address is on a private network",
    Reason.ROBOTS_TXT: "its site forbids robots",
    Reason.OPTED_OUT: "its owner has opted out",
    Reason.NOT_FOUND: "it is no longer online",
    Reason.REFUSED: "its host refuses it",
    Reason.TOO_MANY_REDIRECTS: "its address redirects without end",
    Reason.NOT_AN_IMAGE: "it is not a picture",
    Reason.PLACEHOLDER: "its host sends a placeholder",
    Reason.NOT_DOWNLOADED: "it was never downloaded",
    Reason.CHANGED: "it has changed since it was indexed",
    Reason.PUT_OFF: "its address suggests an icon, so it is not fetched yet",
    Reason.NEEDS_CONTACT: "its host wants download.contact",
    **dict.fromkeys(PASSING_FAILURES, "its host fails for now"),
    Reason.TIME_CUE: "it shows a date, a time or a step",
    Reason.VISIBLE_DATE: "OCR read a date in it",
    Reason.HAS_TEXT: "it shows text",
    Reason.SENTENCE_LEAK: "it spells out the sentence",
    Reason.MOSTLY_TEXT: "it is mostly text",
    Reason.CAPTION: "it has a subtitle or a caption laid over it",
    Reason.MONOCHROME: "it has next to no color",
    Reason.NOT_A_PHOTO: "it looks like a logo, a chart or a screenshot",
    Reason.UNSAFE: "it looks sexual or gory",
    Reason.TOO_SMALL: "it is under screening.min_side",
    Reason.TOO_LONG: "it is beyond screening.max_aspect_ratio",
    Reason.NO_CHANGE: "the edit shows no change",
    Reason.JUDGED_UNFIT: "the judge does not see its event in it",
    Reason.JUDGE_REFUSED: "the judge or its provider declines to judge it",
    Reason.LOW_SCORE: "it was generated, and scores under review.threshold",
    Reason.NEAR_DUPLICATE: "a copy of it stands in its place",
}


def explain(code: str, meanings: Mapping[str, str] = MEANINGS) -> str:
    """Plain words, with the code that files and commands use."""
    return f"{meanings[code]} ({code})" if code in meanings else code
