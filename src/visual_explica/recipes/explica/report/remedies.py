"""What would win back the pairs that are not ready."""

from collections import Counter

from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import Threshold
from visual_explica.report.pages import Remedy, most_promising, pending_remedies

# The causes that mean that a sentence of the pair got no photo.
_NO_PHOTO = (Exclusion.GENERATION_DISABLED, Exclusion.NO_MATCH, Exclusion.SEXUAL_CONTENT, "needs_gpu")


def list_remedies(
    causes: Counter[str], config: ExplicaConfig, threshold: Threshold | None, *, has_project: bool
) -> list[Remedy]:
    """Returns what the lead could do to get more pairs ready, the most promising first.

    `causes` counts the pairs by why they are not ready. `has_project` says whether there is a Label Studio project.
    """
    # These count the pairs that each remedy could win. A remedy that could win none is dropped at the end.
    without_photo = sum(causes[cause] for cause in _NO_PHOTO)
    if config.review.is_automatic:
        won_by_people = without_photo + causes[Exclusion.SENSITIVE]
        won_by_more_photos = without_photo
        won_by_own_picture = causes[Exclusion.NONE_FITS]
    else:
        won_by_people = 0
        won_by_more_photos = 0
        won_by_own_picture = without_photo + causes[Exclusion.NONE_FITS]

    remedies = [
        Remedy(
            won_by_people,
            "Have people pick. They see the best photos whatever their scores, and can type other searches.",
            "build",
            ("--review", "label-studio"),
        ),
        Remedy(
            causes[Exclusion.GENERATION_DISABLED],
            "Generate pictures for the sentences without a photo, on a GPU or through generation.url.",
            "build",
            ("--set", "generation.enabled=true"),
        ),
        Remedy(
            causes["needs_gpu"],
            "Build on a machine with a GPU, or generate on the CPU, which is very slow.",
            "build",
            ("--set", "generation.allow_cpu=true"),
        ),
        Remedy(
            causes["needs_gpu"],
            "Generate through a server with the images API. A dry run counts the requests first.",
            "build",
            ("--set", "generation.url=URL", "--set", "generation.model=MODEL", "--dry-run"),
        ),
        Remedy(
            won_by_more_photos,
            "Add more photos: a folder, a table, or commons: to search Wikimedia Commons.",
            "build",
            _arguments_to_add_corpus(config),
        ),
        Remedy(
            0 if config.scenes.model else causes[Exclusion.NO_MATCH] + causes[Exclusion.NONE_FITS],
            "Have a language model describe a scene for each sentence, to search for and to generate.",
            "build",
            ("--set", "scenes.model=MODEL", "--dry-run"),
        ),
        Remedy(
            won_by_own_picture,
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
        Remedy(
            causes[Exclusion.EXCLUDED_BY_LEAD] + causes[Exclusion.DROPPED_BY_LEAD],
            "Undo what you have excluded or dropped, on its card or in the list of your rulings.",
        ),
    ]
    if threshold:
        remedies.append(Remedy(without_photo, threshold.advice, "build", threshold.arguments))
    return most_promising(remedies)


def _arguments_to_add_corpus(config: ExplicaConfig) -> tuple[str, ...]:
    """Returns `--corpus` for each present corpus and for one more, since the option replaces the whole list."""
    arguments = []
    for path in (*config.corpus.paths, "MORE"):
        arguments += ["--corpus", path]
    return tuple(arguments)
