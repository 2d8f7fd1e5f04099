"""Why a pair is left out, or a sentence waits for the lead. The values are stored: add to them, never rename them."""

from enum import StrEnum


class Exclusion(StrEnum):
    """Says why a pair is left out."""

    # The pair is not selected for the build.
    UNRELATED = "unrelated"
    NOT_IN_IDS = "not_in_ids"

    # The pair is selected, but is not in the release.
    NONE_FITS = "none_fits"
    NO_MATCH = "no_match"
    GENERATION_DISABLED = "generation_disabled"
    GENERATION_REFUSED = "generation_refused"
    NO_FRAME = "no_frame"
    PICTURE_DROPPED = "picture_dropped"
    SENSITIVE = "sensitive"
    SEXUAL_CONTENT = "sexual_content"
    EXCLUDED_BY_LEAD = "excluded_by_lead"
    DROPPED_BY_LEAD = "dropped_by_lead"
    PENDING = "pending"


class Referral(StrEnum):
    """Says why a sentence waits for a decision of the lead."""

    TIE = "tie"
    SKIPPED = "skipped"
    ROUND_LIMIT = "round_limit"
    GENERATED_ALL_REJECTED = "generated_all_rejected"
    NEEDS_APPROVAL = "needs_approval"
    REWORDED = "reworded"
    PICTURE_UNUSABLE = "picture_unusable"
    REPORTED = "reported"
    GENERATION_REFUSED = "generation_refused"
    PARENT_REPLACED = "parent_replaced"
    OWN_PICTURE_REFUSED = "own_picture_refused"


# How the status and the report explain each reason to the lead.
MEANINGS: dict[str, str] = {
    Exclusion.NONE_FITS: "people found that no photo and no generated picture fits a sentence",
    Exclusion.NO_MATCH: "no photo and no generated picture passed screening and scored high enough for a sentence",
    Exclusion.GENERATION_DISABLED: "no free photo fits a sentence, and generating pictures is turned off",
    Exclusion.GENERATION_REFUSED: "the generator refuses a sentence's prompt",
    Exclusion.NO_FRAME: "no frame of a step's stretch is usable, differs from its neighbours', and fits its sentence",
    Exclusion.PICTURE_DROPPED: "a step's picture fails screening, is banned, or is a copy of another",
    Referral.PARENT_REPLACED: "its picture is an edit of one that its pair no longer has",
    Exclusion.SENSITIVE: "it is on a sensitive subject, for which only people may pick",
    Exclusion.SEXUAL_CONTENT: "no photo fits a sentence with a sexual word, and none is ever generated for one",
    Exclusion.EXCLUDED_BY_LEAD: "the lead excluded a sentence",
    Exclusion.DROPPED_BY_LEAD: "the lead dropped it",
    Referral.TIE: "the tie-break was tied",
    Referral.SKIPPED: "annotators skipped it",
    Referral.ROUND_LIMIT: "it has had all its rounds",
    Referral.GENERATED_ALL_REJECTED: "every generated picture was screened out",
    Referral.NEEDS_APPROVAL: "it is sensitive, and no photo fit",
    Referral.REWORDED: "it seems to be a new wording of one that has decisions: "
    "reword carries those over, reopen starts it afresh, and --exclude drops its pairs",
    Referral.PICTURE_UNUSABLE: "the picture that you gave it is banned, unlicensed, or a copy, so it needs another",
    Referral.OWN_PICTURE_REFUSED: "the picture that the table gives it fails screening, or failed in a study",
    Referral.REPORTED: "its picture was reported",
    # The states of a sentence that a pair can wait for.
    "needs_lead": "a sentence needs a decision of yours",
    "blocked": "pictures that could decide a sentence cannot be had for now",
    "needs_gpu": "a sentence needs generated pictures, and this machine has no GPU",
    "waiting": "a sentence waits for annotators",
}


def in_short(cause: str) -> str:
    """Returns a few words for a cause. One code names a setting, although the cause is that a sentence has no photo."""
    return "no photo fits" if cause == Exclusion.GENERATION_DISABLED else cause.replace("_", " ")
