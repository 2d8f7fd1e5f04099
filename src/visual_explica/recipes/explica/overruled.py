"""Finds the pictures that people have kept although screening would drop them, so that the card can say so."""

from collections.abc import Collection, Mapping, Sequence

from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import Reject
from visual_explica.recipes.explica.screening import for_a_sequence, screening_rules
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.release.credits import Choice
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener


def find_overruled(
    choices: Mapping[str, Choice],
    steps: Collection[str],
    rejects: Mapping[str, Sequence[Reject]],
    inspector: Inspector,
    config: ScreeningConfig,
) -> dict[str, tuple[Reason, ...]]:
    """Returns what the present rules hold against each picture that fails them, by its id.

    The lead may have overruled a rule, or the picture may have been picked before the rule was turned on.
    What an encoder suspects is taken from the stored `rejects`, so that none has to be loaded.
    """
    suspicions = {reject.image_id: reject.reasons for its_rejects in rejects.values() for reject in its_rejects}
    screener = Screener(inspector, lambda _: suspicions)
    overruled = {}
    for sentence, choice in choices.items():
        if choice.selected_by == "model":
            continue
        is_irreplaceable = sentence in steps or choice.picture.is_frame
        rules = screening_rules(for_a_sequence(config) if is_irreplaceable else config, sentence)
        [judged] = screener.judge([Candidate(choice.picture.image_id)], rules, thorough=True)
        if judged.reasons:
            overruled[judged.image_id] = judged.reasons
    return overruled
