"""Why a pair is left out, or a sentence waits for the lead. The values are stored: add to them, never rename them."""

from enum import StrEnum


class Exclusion(StrEnum):
    # A pair is not selected.
    UNRELATED = "unrelated"
    NOT_IN_IDS = "not_in_ids"

    # A pair is not in the release.
    NONE_FITS = "none_fits"
    NO_MATCH = "no_match"
    GENERATION_DISABLED = "generation_disabled"
    SENSITIVE = "sensitive"
    SEXUAL_CONTENT = "sexual_content"
    EXCLUDED_BY_LEAD = "excluded_by_lead"
    PENDING = "pending"


class Referral(StrEnum):
    TIE = "tie"
    SKIPPED = "skipped"
    ROUND_LIMIT = "round_limit"
    GENERATED_ALL_REJECTED = "generated_all_rejected"
    NEEDS_APPROVAL = "needs_approval"
    REWORDED = "reworded"
    PICTURE_UNUSABLE = "picture_unusable"
