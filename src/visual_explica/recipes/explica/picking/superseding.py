"""Which answers count in a pair that is generated whole, where photos, first pictures and edits replace others."""

from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import replace

from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickOffer, Supply
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import partners

# What the lead is told of a round that does not count.
IS_GENERATED_WHOLE = "not used, since photos could not complete its pair, which is generated whole"
HAS_OTHER_PARENT = "not used, since these are edits of a picture that its partner does not have now"
IS_BACK_TO_PHOTOS = "not used, since a photo was picked for its pair afterwards"


def parent_of(offer: PickOffer, pictures: Mapping[str, Picture]) -> str | None:
    """Returns the picture of which those of an offer are edits, if they are."""
    return next((pictures[image_id].parent_id for image_id in offer.offered if image_id in pictures), None)


def supersede(
    histories: MutableMapping[str, History],
    pairs: Sequence[Pair],
    only_generated: Mapping[str, str | None],
    *,
    pictures: Mapping[str, Picture],
    withheld: Collection[str],
) -> None:
    """Changes the histories so that they have only the rounds that count.

    The sentences of `only_generated` get no photo. Each has the picture that its own is to be an edit of, or None.
    """
    paired = partners(pairs)
    for pair in pairs:
        one, other = pair.sentences
        if len(paired[one]) > 1 or len(paired[other]) > 1:
            continue
        both = {one: histories[one], other: histories[other]}
        if one in only_generated:
            for sentence, partner in ((one, other), (other, one)):
                histories[sentence] = _only_generated(
                    both[sentence], both[partner], only_generated[sentence], pictures, withheld
                )
        elif _has_late_photo(both.values()):
            # If photos still cannot complete the pair, it is generated whole again, and these rounds count again.
            for sentence, history in both.items():
                histories[sentence] = history.without(_why_not_beside_photos)


def _has_late_photo(histories: Collection[History]) -> bool:
    """Says whether a photo has won since people began on generated pictures, as it does when an answer is corrected."""
    rounds = [pick_round for history in histories for pick_round in history.rounds]
    begun = [each.answers[0].at for each in rounds if each.answers[0].source is Supply.GENERATED]
    if not begun:
        return False
    won = [each for each in rounds if each.offer.source is Supply.SEARCH and each.verdict not in (None, NONE_FITS)]
    return any(pick_round.decided_at > min(begun) for pick_round in won)


def _why_not_beside_photos(answer: PickAnswer) -> str | None:
    return IS_BACK_TO_PHOTOS if answer.source is Supply.GENERATED else None


def _only_generated(
    own: History, partner: History, parent_id: str | None, pictures: Mapping[str, Picture], withheld: Collection[str]
) -> History:
    def why_not(answer: PickAnswer) -> str | None:
        if answer.source is not Supply.GENERATED:
            return IS_GENERATED_WHOLE
        return None if parent_of(answer, pictures) in (parent_id, None) else HAS_OTHER_PARENT

    history = replace(own.without(why_not), is_only_generated=True)
    # A pair gets one more first picture if no edit fits, and no third, since each try is paid for.
    if parent_id:
        is_first_try = not _parents_in_vain(own, pictures)
        return replace(history, has_second_try=is_first_try and _can_replace(partner, parent_id, withheld))
    in_vain = _parents_in_vain(partner, pictures)
    return replace(history, dead_end=in_vain[0]) if in_vain and _can_replace(own, in_vain[0], withheld) else history


def _parents_in_vain(history: History, pictures: Mapping[str, Picture]) -> list[str]:
    """Returns the pictures of which no edit fit the sentence, the earliest first."""
    by_parent = history.without(lambda answer: parent_of(answer, pictures))
    return [parent for each, parent in by_parent.superseded if each.verdict == NONE_FITS and not each.calls_for_search]


def _can_replace(history: History, image_id: str, withheld: Collection[str]) -> bool:
    """Says whether the picture was offered beside another that may still be picked. The lead's choice is final."""
    offers = [each.offer.offered for each in history.rounds if image_id in each.offer.offered]
    return not history.ruling and any(one != image_id and one not in withheld for offered in offers for one in offered)
