"""What holds for any sequence of rulings, answers and undos. The seeds are fixed."""

import random
import shutil
from contextlib import suppress

import pytest

from benchmarks.made_up_workspace import scripted_builds, write_workspace
from tests.support.workspaces import answer
from visual_explica.core.errors import InputError
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.registry import recipe_named
from visual_explica.report.changes import compare
from visual_explica.workspace.folder import Workspace

STEPS = 25
SEEDS = range(12)
MODES = [
    {"review.mode": "auto", "search.candidates": 10},
    {"review.mode": "auto", "search.candidates": 2},
    {"review.mode": "auto", "search.candidates": 10, "review.reuse_pictures": True},
    {"review.mode": "label-studio", "search.candidates": 3},
]


@pytest.fixture(scope="module", params=MODES, ids=lambda mode: "-".join(map(str, mode.values())))
def original(request, tmp_path_factory):
    workspace = write_workspace(tmp_path_factory.mktemp("made-up"), pairs=9, pictures=22, settings=request.param)
    with scripted_builds(workspace, most_hits=6) as builds:
        builds.run()
    return workspace.root


def opened(original, folder):
    return scripted_builds(Workspace(shutil.copytree(original, folder)), most_hits=6)


def new_lead(builds):
    return recipe_named(None).open_lead(builds.build)


def ready(plan):
    return {pair.pair_id: tuple(map(plan.picture_of, pair.sentences)) for pair in plan.ready_pairs()}


def random_rulings(chance, lead, image_ids):
    plan = lead.board().plan
    pair = chance.choice(plan.ready_pairs() or plan.pairs) if chance.random() < 0.7 else chance.choice(plan.pairs)
    sentence = chance.choice(pair.sentences)
    standing = [ruling.at.isoformat() for ruling in lead.log.rulings()]
    commands = [
        *[lambda: lead.reopen(sentence)] * 3,
        *[lambda: lead.settle(sentence, chance.choice(image_ids))] * 2,
        *[lambda: lead.undo(chance.choice(standing or [sentence]))] * 3,
        lambda: lead.exclude(sentence),
        lambda: lead.drop(str(pair.pair_id)),
        lambda: lead.keep(str(pair.pair_id)),
        lambda: lead.ban(plan.picture_of(sentence) or chance.choice(image_ids)),
    ]
    with suppress(InputError):
        return chance.choice(commands)()
    return []


def answer_some(chance, builds, plan):
    answers = []
    for ask in plan.to_ask().values():
        if chance.random() < 0.4:
            choice = chance.choice([*range(len(ask.offer.offered)), "none", "skip"])
            answers.append(answer(ask.offer, choice, better_query=chance.choice([None] * 5 + ["a cat"])))
    PickLog(builds.build.workspace.decisions).append(answers)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_cost_that_is_shown_is_the_change_that_follows(original, seed, tmp_path):
    chance = random.Random(seed)
    with opened(original, tmp_path / "ws") as builds:
        lead = new_lead(builds)
        for _ in range(STEPS):
            answer_some(chance, builds, builds.run())
            builds.run()
            before = new_lead(builds).board()
            rulings = random_rulings(chance, lead, builds.build.store.ids())
            cost = lead.cost(rulings)
            lead.apply(rulings)
            assert compare(before.standings, new_lead(builds).board().standings) == cost.changes

            builds.run()
            after_a_build = compare(before.standings, new_lead(builds).board().standings)
            if before.more_work in cost.lines:
                assert set(after_a_build.lost) <= set(cost.changes.lost)
            else:
                assert after_a_build == cost.changes


@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_restores_the_plan(original, seed, tmp_path):
    chance = random.Random(seed)
    with opened(original, tmp_path / "ws") as builds:
        lead = new_lead(builds)
        for _ in range(STEPS):
            answer_some(chance, builds, builds.run())
            before = builds.run()
            rulings = random_rulings(chance, lead, builds.build.store.ids())
            lead.apply(rulings)
            if not rulings or rulings[0].kind in ("ban", "undo") or chance.random() < 0.4:
                continue
            if chance.random() < 0.5:
                builds.run()
            lead.apply(lead.undo(rulings[0].at.isoformat()))
            assert builds.run().steps == before.steps


@pytest.mark.parametrize("seed", SEEDS)
def test_building_step_by_step_ends_where_building_once_does(original, seed, tmp_path):
    chance = random.Random(seed)
    with opened(original, tmp_path / "stepwise") as stepwise, opened(original, tmp_path / "once") as once:
        lead = new_lead(stepwise)
        for _ in range(STEPS):
            answer_some(chance, stepwise, stepwise.run())
            lead.apply(random_rulings(chance, lead, stepwise.build.store.ids()))

        other_lead = new_lead(once)
        for decision in PickLog(stepwise.build.workspace.decisions).decisions:
            if decision.annotator == "lead":
                other_lead.apply([decision])
                # What a model picks before a search that is due comes back is kept, so that search cannot wait.
                if other_lead.board().due and other_lead.board().config.review.is_automatic:
                    once.run()
            else:
                other_lead.log.append([decision])
        assert ready(once.run()) == ready(stepwise.run())
