"""What would win back the pairs that are not ready."""

from collections import Counter

from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.report.pages import Remedy, most_promising, pending_remedies

_NO_PHOTO = (Exclusion.GENERATION_DISABLED, Exclusion.NO_MATCH, Exclusion.SEXUAL_CONTENT, "needs_gpu")


def list_remedies(causes: Counter[str], config: ExplicaConfig, *, has_project: bool) -> list[Remedy]:
    """The most promising first. `causes` counts the pairs by why they are not ready."""
    no_photo, is_draft = sum(causes[each] for each in _NO_PHOTO), config.review.is_automatic
    # `--corpus` replaces the list, so the command repeats it.
    corpora = tuple(word for path in (*config.corpus.paths, "MORE") for word in ("--corpus", path))
    remedies = [
        Remedy(
            (no_photo + causes[Exclusion.SENSITIVE]) * is_draft,
            "Have people pick. They see the best photos whatever their scores, and can type other searches.",
            "build",
            ("--review", "label-studio"),
        ),
        Remedy(
            causes[Exclusion.GENERATION_DISABLED],
            "Generate pictures for the sentences without a photo, on a machine with a GPU.",
            "build",
            ("--set", "generation.enabled=true"),
        ),
        Remedy(
            causes["needs_gpu"],
            "Build on a machine with a GPU, or generate on the CPU, which is very slow.",
            "build",
            ("--set", "generation.allow_cpu=true"),
        ),
        Remedy(no_photo * is_draft, "Add more photos.", "build", corpora),
        Remedy(
            (no_photo * (not is_draft)) + causes[Exclusion.NONE_FITS],
            "Give a sentence a picture of your own. Its card below also takes any id that the search command prints.",
            "supply",
            ("SENTENCE", "FILE", "--license", "LICENSE"),
        ),
        *pending_remedies(
            waiting=causes["waiting"],
            needs_lead=causes["needs_lead"] + causes[Referral.SKIPPED],
            blocked=causes["blocked"],
            has_project=has_project,
        ),
        Remedy(causes[Exclusion.EXCLUDED_BY_LEAD], "Reopen what you have excluded.", "reopen", ("SENTENCE",)),
    ]
    return most_promising(remedies)
