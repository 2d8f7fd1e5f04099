"""What holds for any answers, corrections and reports, in both modes of generation. The answers are scripted."""

import random
import shutil
from datetime import UTC, datetime

import pytest

from benchmarks.made_up_workspace import scripted_builds, write_workspace
from tests.support.workspaces import answer
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.form import assignment
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import AWAITS_PARENT, Settled, partners
from visual_explica.recipes.explica.picking.rounds import DEAD_END, NO_SEARCH, TAKEN
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.registry import recipe_named
from visual_explica.workspace.folder import Workspace

STEPS = 45
SEEDS = range(5)


class Picking:
    """Is a made-up workspace in which people pick, with a build after each thing that they do."""

    def __init__(self, builds):
        self.builds = builds
        self.log = PickLog(builds.build.workspace.decisions)
        self.pictures = builds.build.store.records
        self.plan = builds.run()

    def add(self, *decisions):
        self.log.append(decisions)
        self.plan = self.builds.run()
        return decisions[0]

    def answer(self, sentence, choice, **fields):
        return self.add(answer(self.plan.to_ask()[sentence].offer, choice, **fields))

    def correct(self, given, choice, **fields):
        pick = given.offered[choice] if isinstance(choice, int) else None
        changes = {"kind": "pick" if pick else choice, "pick": pick, "at": datetime.now(UTC)}
        return self.add(given.model_copy(update=changes | fields))

    def shown(self, sentence):
        pictures = self.pictures.all()
        holders = Holders(self.plan, pictures, self.builds.build.inspector, reuse=False)
        ask = self.plan.to_ask()[sentence]
        return assignment(ask, self.plan, partners(self.plan.pairs)[sentence], holders, pictures).extras

    def lead(self):
        return recipe_named(None).open_lead(self.builds.build)

    def report(self):
        return self.lead().board().sentences


def opened(original, tmp_path, most_hits=5):
    return scripted_builds(Workspace(shutil.copytree(original, tmp_path / "ws")), most_hits=most_hits)


def made_up(folder, mode, pairs, pictures):
    settings = {"generation.enabled": True, "generation.pairs": mode, "generation.candidates": 3}
    return write_workspace(folder, pairs=pairs, pictures=pictures, settings=settings | {"search.candidates": 3}).root


@pytest.fixture(scope="module", params=["separate", "edited"])
def crowded(request, tmp_path_factory):
    """Has so few photos that sentences often want the same."""
    return made_up(tmp_path_factory.mktemp("crowded"), request.param, pairs=7, pictures=9)


def act_at_random(chance, picking, old_offers):
    """Gives an answer, perhaps to a task that has since been replaced, or corrects one, or adds a report to one."""
    offers = [ask.offer for ask in picking.plan.to_ask().values()]
    old_offers += offers
    given = list(picking.log.answers().values())
    roll = chance.random()
    if given and (roll < 0.2 or not offers):
        earlier = chance.choice(given)
        picking.correct(earlier, chance.choice([*range(len(earlier.offered)), "none"]))
    elif given and roll < 0.25:
        earlier = chance.choice(given)
        reported = {"reported": (chance.choice(earlier.offered),), "reported_as": "unfit", "at": datetime.now(UTC)}
        picking.add(earlier.model_copy(update=reported))
    else:
        offer = chance.choice(old_offers if roll < 0.3 else offers)
        choice = chance.choice([*range(len(offer.offered)), "none", "none"])
        picking.add(answer(offer, choice, better_query=chance.choice([None] * 7 + ["a cat"])))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_answer_counts_or_has_a_true_reason_in_the_report(crowded, seed, tmp_path):
    chance = random.Random(seed)
    with opened(crowded, tmp_path) as builds:
        picking = Picking(builds)
        old_offers = []
        for _ in range(STEPS):
            act_at_random(chance, picking, old_offers)
            plan = picking.plan
            report = picking.report()
            for sentence in plan.steps:
                views = report.rounds(sentence)
                given = [each for each in picking.log.answers().values() if each.sentence == sentence]
                assert sum(len(view.answers) for view in views) == len(given)
                for view in views:
                    assert "unlicensed" not in view.outcome or picking.log.withheld()
                if plan.picture_of(sentence):
                    assert "a picture won" in [view.outcome for view in views]
                if plan.histories[sentence].is_only_generated:
                    assert not [each for each in report.view(sentence).remarks if "found no new" in each.text]
            for pair in plan.ready_pairs():
                one, other = (picking.pictures.get(plan.picture_of(sentence)) for sentence in pair.sentences)
                assert one.parent_id in (None, other.image_id)
                assert other.parent_id in (None, one.image_id)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mark_agrees_with_what_happens_on_picking(crowded, seed, tmp_path):
    chance = random.Random(seed)
    with opened(crowded, tmp_path) as builds:
        picking = Picking(builds)
        old_offers = []
        for _ in range(STEPS):
            act_at_random(chance, picking, old_offers)
            if not picking.plan.to_ask():
                continue
            sentence, ask = chance.choice(list(picking.plan.to_ask().items()))
            shown = picking.shown(sentence)
            if shown.parent:
                [partner] = partners(picking.plan.pairs)[sentence]
                assert shown.parent == picking.plan.picture_of(partner)

            place = chance.randrange(len(ask.offer.offered))
            given = picking.answer(sentence, place)
            step = picking.plan.steps[sentence]
            if given.pick in shown.taken:
                assert picking.plan.picture_of(sentence) != given.pick
            elif not picking.plan.histories[sentence].is_only_generated or given.source is Supply.GENERATED:
                assert step == Settled(given.pick, "human", (given.annotator,))
            picking.correct(given, "withdrawn")


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    return made_up(tmp_path_factory.mktemp("edited"), "edited", pairs=4, pictures=4)


@pytest.fixture
def picking(edited, tmp_path):
    with opened(edited, tmp_path, most_hits=4) as builds:
        # Every sentence is offered the same photos.
        search = builds._search
        builds._finder.index.search = lambda texts, k: [search([SameText], k)[0] for _ in texts]
        yield Picking(builds)


class SameText:
    text = "2"


START, END, OTHER = "Start 2.", "End 2.", "End 3."


def go_whole(picking):
    """Has one sentence pick a photo and its partner find none. Returns both answers, and the order of drawing."""
    answers = picking.answer(START, 0), picking.answer(END, "none")
    [first] = {START, END}.intersection(picking.plan.drawn_first)
    [second] = {START, END} - {first}
    assert picking.plan.steps[second] == AWAITS_PARENT
    return answers, first, second


def is_ready(picking):
    return 2 in [pair.pair_id for pair in picking.plan.ready_pairs()]


def test_another_first_picture_is_tried_once_and_each_screen_says_what_none_fits_costs(picking):
    _, first, second = go_whole(picking)
    assert picking.shown(first).cost_of_none == "the pair is left out"
    in_vain = picking.answer(first, 0).pick
    assert picking.shown(second).cost_of_none == "another first picture is tried"
    picking.answer(second, "none")
    assert picking.plan.steps[first].note == DEAD_END
    assert in_vain not in picking.plan.steps[first].offer.offered

    parent = picking.answer(first, 0).pick
    assert (picking.shown(second).parent, picking.shown(second).cost_of_none) == (parent, "the pair is left out")
    refusal = picking.answer(second, "none")
    assert picking.plan.outcome(picking.plan.pairs[2]) is Exclusion.NONE_FITS
    picking.correct(refusal, 0)
    assert is_ready(picking)


def test_a_typed_search_on_a_generated_task_excludes_nothing(picking):
    _, first, _ = go_whole(picking)
    offered = picking.plan.steps[first].offer.offered
    assert not picking.shown(first).can_search
    picking.answer(first, "none", better_query="a cat")
    assert (picking.plan.steps[first].note, picking.plan.steps[first].offer.offered) == (NO_SEARCH, offered)


def test_none_fits_that_is_changed_to_a_photo_gives_the_pair_its_photos(picking):
    (picked, refused), first, second = go_whole(picking)
    picking.answer(first, 0)
    picking.answer(second, 0)
    corrected = picking.correct(refused, 1)
    assert (picking.plan.picture_of(START), picking.plan.picture_of(END)) == (picked.pick, corrected.pick)
    picking.correct(corrected, "none")
    assert is_ready(picking)
    assert picking.pictures.get(picking.plan.picture_of(second)).parent_id == picking.plan.picture_of(first)


def test_the_photo_of_a_pair_that_is_generated_whole_is_free_for_others(picking):
    (picked, _), _, _ = go_whole(picking)
    assert picked.pick not in picking.shown(OTHER).taken
    picking.answer(OTHER, picking.plan.steps[OTHER].offer.offered.index(picked.pick))
    assert picking.plan.picture_of(OTHER) == picked.pick


def test_a_report_that_is_added_to_an_answer_leaves_it_its_picture(picking):
    earlier = picking.answer(START, 0)
    picking.answer(OTHER, 0)
    assert picking.plan.steps[OTHER].note == TAKEN
    picking.correct(earlier, 0, reported=earlier.offered[-1:], reported_as="unfit")
    assert picking.plan.picture_of(START) == earlier.pick


def test_reporting_or_banning_one_edit_leaves_its_parent_and_its_siblings_alone(picking):
    _, first, second = go_whole(picking)
    parent = picking.answer(first, 0).pick
    unwanted, *others = picking.plan.steps[second].offer.offered
    copies = picking.builds.build.inspector.copies([parent, unwanted, *others])
    assert copies[unwanted] in {copies[one] for one in (parent, *others)}

    picking.answer(second, 1, reported=(unwanted,), reported_as="unfit")
    assert is_ready(picking)
    lead = picking.lead()
    assert parent in lead._with(lead.reopen(first), lead.board()).plan.steps[first].offer.offered
    lead.apply(lead.ban(unwanted))
    picking.plan = picking.builds.run()
    assert is_ready(picking)
