import shlex
import shutil

import pandas as pd
import pytest

from tests.support.commands import cli, settings, status
from tests.support.workspaces import CAT, COFFEE, FIXTURES, versions
from visual_explica.recipes.explica.picking.wordings import Wordings
from visual_explica.workspace.store import Store

TYPO_FIXED = CAT.replace("tabby", "tabbie")


def edit(workspace, old, new):
    table = workspace / "pairs.csv"
    table.write_text(table.read_text().replace(old, new))


def printed_command(printed, name):
    [line] = (line for line in printed.splitlines() if line.startswith(f"    visual-explica {name} "))
    return shlex.split(line)[1:]


@pytest.mark.parametrize(("new", "mode"), [(TYPO_FIXED, "auto"), ("The pet would not be quiet.", "label-studio")])
def test_an_edited_sentence_is_held_until_its_picks_are_carried_over(released, new, mode):
    edit(released, CAT, new)
    cli("build", released, "--review", mode, *settings(generation__enabled=False))
    printed = cli("build", released).out
    assert (status(released)["pairs"]["pending"], versions(released)) == (1, ["1.0.0"])

    cli(*printed_command(printed, "reword"))
    assert "unused" not in cli("build", released).out
    before, after = (pd.read_parquet(released / f"releases/{each}/images.parquet") for each in versions(released))
    assert list(after.image_id) == list(before.image_id)
    assert set(after.selected_by) == {"human"}
    assert status(released)["review"]["answers"]["pick"] == 6


def test_reopening_the_new_wording_starts_it_afresh(released):
    edit(released, CAT, TYPO_FIXED)
    cli(*printed_command(cli("build", released).out, "reopen"))
    cli("build", released)
    assert (status(released)["sentences"]["waiting"], status(released)["needs_lead"]) == (1, [])


def test_a_workspace_of_format_1_notices_an_edit_at_its_first_build(tmp_path, prefect_api):
    workspace = shutil.copytree(FIXTURES / "format-1", tmp_path / "ws")
    edit(workspace, CAT, "The pet would not be quiet.")
    cli("build", workspace, *settings(text__name_model=""))
    assert [(case["reason"], case["was"]) for case in status(workspace)["needs_lead"]] == [("reworded", CAT)]


def test_a_pair_that_is_only_removed_holds_nothing_up_and_is_mentioned(released):
    table = released / "pairs.csv"
    table.write_text("".join(line for line in table.read_text().splitlines(keepends=True) if CAT not in line))
    assert "whose decisions are unused" in cli("build", released).out
    assert versions(released) == ["1.0.0", "2.0.0"]


def test_only_a_sentence_that_has_come_since_can_be_a_new_wording():
    wordings = Wordings(Store(None))
    wordings.record([(0, "The man ran.", "He fell."), (1, "The men ran.", "They won.")])
    wordings.record([(0, "The men ran.", "They won.")])
    assert wordings.successors(["The man ran.", "He fell."]) == {}
    wordings.record([(0, "The men ran.", "They won."), (7, "He fell!", "The man runs.")])
    assert wordings.successors(["The man ran.", "He fell."]) == {
        "The man runs.": "The man ran.",
        "He fell!": "He fell.",
    }


def test_reword_refuses_what_would_lose_decisions(released):
    assert "still has" in cli("reword", released, CAT, COFFEE, expect=2).err
    edit(released, CAT, TYPO_FIXED)
    assert "decisions of its own" in cli("reword", released, CAT, COFFEE, expect=2).err
    assert f"Did you mean {CAT!r}" in cli("reword", released, CAT[1:], TYPO_FIXED, expect=2).err


def test_a_sentence_may_be_corrected_to_a_known_wording_or_in_two_ways():
    wordings = Wordings(Store(None))
    wordings.record([(0, "He mised it.", "A"), (1, "He missed it.", "B"), (2, "He mised it.", "C")])
    wordings.record([(0, "He missed it.", "A"), (1, "He missed it.", "B"), (2, "It left.", "C")])
    assert wordings.successors(["He mised it."]) == dict.fromkeys(["He missed it.", "It left."], "He mised it.")
