"""Every reason for which a picture is dropped. A recipe has its own for its items."""

from enum import StrEnum


class Reason(StrEnum):
    """The values are stored in workspaces and releases: add to them, never rename them."""

    # A picture is not indexed.
    NO_DERIVATIVES = "no_derivatives"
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

    # The same, for now.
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
    MONOCHROME = "monochrome"
    NOT_A_PHOTO = "not_a_photo"
    UNSAFE = "unsafe"
    TOO_SMALL = "too_small"
    TOO_LONG = "too_long"
    NEAR_DUPLICATE = "near_duplicate"


PASSING_FAILURES = frozenset(
    (Reason.UNREACHABLE, Reason.TIMEOUT, Reason.SERVER_ERROR, Reason.RATE_LIMITED, Reason.HOST_DEFERRED)
)
# Why a picture that was indexed may be out of reach only for now. A drive can be mounted again.
OUT_OF_REACH = PASSING_FAILURES | {Reason.MISSING_FILE}
