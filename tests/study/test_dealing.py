"""How shares are dealt to people who come by the link."""

from collections import Counter
from random import Random

import pytest

from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.items import task_rows
from visual_explica.recipes.explica.study import DESIGN
from visual_explica.study.counting import Rater
from visual_explica.study.design import question_id
from visual_explica.study.exposure import Exposure
from visual_explica.study.link.dealing import Dealer, minutes_for
from visual_explica.study.link.planning import open_questions
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.questions import new_entries


@pytest.mark.parametrize(
    ("tasks", "minutes"),
    [
        (["direction"], 5), (["direction"], 30), (["relation", "direction", "connective", "shortcut"], 10),
        (["direction", "captioned", "acceptability", "fit"], 20),
    ],
)  # fmt: skip
def test_shares_fit_their_minutes_spoil_nothing_are_balanced_and_add_up(made_up, tmp_path, tasks, minutes):
    config = StudyConfig(minutes=minutes)
    wanted = {
        question_id(task, row, ReleaseConfig(name="x")): (task, row)
        for task in DESIGN.tasks
        if task.name in tasks
        for row in DESIGN.rows(task, task_rows(made_up, task))
    }
    new = new_entries(wanted, {}, consent_text="?", design=DESIGN, pictures=ShownPictures(tmp_path))
    entries = {asked.question_id: asked for asked in new}
    opening = open_questions(wanted, entries, design=DESIGN, config=config, pickers={})
    dealer = Dealer(entries, opening, DESIGN.tasks)

    missing = Counter(dict.fromkeys(wanted, 3))
    forecast = dealer.forecast(missing)
    imbalances = []
    while share := dealer.deal(missing, Rater("", set()), Random(f"seed {len(imbalances)}")):
        assert minutes_for(len(share), config) <= minutes
        assert len({asked.question_id for asked in share}) == len(share)
        assert sum(asked.role == "check" for asked in share) >= 4
        seen, practised, sides = Exposure(), set(), Counter()
        for asked in share:
            practised |= {asked.task} if asked.role == "practice" else set()
            assert asked.task in practised
            if asked.role == "question":
                assert not seen.spoils(asked)
                seen.add(asked)
                missing[asked.question_id] -= 1
                sides[asked.task, wanted[asked.question_id][1].get("earlier")] += 1
        imbalances.append(abs(sides["direction", "a"] - sides["direction", "b"]))
    assert set(missing.values()) == {0}
    assert max(imbalances) <= 2
    assert abs(len(imbalances) - len(forecast)) <= 2
    assert len(imbalances) <= opening.places / 2
