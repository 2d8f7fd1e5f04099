import pytest

import visual_explica as ve
from tests.support.commands import cli
from visual_explica.core.errors import InputError
from visual_explica.recipes.chronology.recipe import ChronologyRecipe
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.explica.recipe import ExplicaRecipe
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.registry import RECIPES, tasks_by_name
from visual_explica.recipes.shared.lead import Lead
from visual_explica.workspace.folder import Workspace
from visual_explica_flows.runs import FLOWS


class ThirdConfig(ChronologyConfig):
    NAME = "third"


class ThirdLead(Lead):
    SETTLE_OPTION, SETTLE_VALUE = "image", "ID"
    settle = exclude = keep = drop = ban = releases_holding = _plan = None

    def _read_findings(self):
        return None

    def reopen(self, subject):
        print(f"The third recipe reopens {subject}")
        return []


def third_flow(build, _stage, options):
    status = ChronologyStatus(built=True, notices=[f"The third flow ran with {options.partial=}"])
    status.write(build.workspace.status)
    return status, build.pictures.wait_for(set(), build.given_up)


class ThirdRecipe(ChronologyRecipe):
    name, config = "third", ThirdConfig
    input_options = {}

    def check_inputs(self, config):
        if config.items.seed != 3:
            raise InputError("The third recipe wants the seed 3.")

    def open_lead(self, build):
        return ThirdLead(self.open_log(build.workspace), build.store)


def test_a_third_recipe_takes_one_line_and_is_never_taken_for_another(tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "third", ThirdRecipe())
    monkeypatch.setitem(FLOWS, "third", third_flow)
    with pytest.raises(InputError, match="wants the seed 3"):
        ve.build(tmp_path, recipe="third")
    ve.build(tmp_path, recipe="third", partial=True, settings={"items.seed": 3})
    assert "The third flow ran with options.partial=True" in cli("status", tmp_path).out
    assert "The third recipe reopens x" in cli("reopen", tmp_path, "x").out
    assert "has no `approve`" in cli("approve", tmp_path, "x", expect=2).err
    assert "has no `undo`" in cli("undo", tmp_path, "x", expect=2).err
    assert "--events is for the chronology recipe" in cli("build", tmp_path, "--events", "e.csv", expect=2).err


def test_two_recipes_cannot_have_a_task_of_one_name():
    with pytest.raises(ValueError, match="chronology and third both have a task era"):
        tasks_by_name([ExplicaRecipe(), ChronologyRecipe(), ThirdRecipe()])


def test_another_recipes_settings_are_not_replaced_unasked(tmp_path):
    Workspace.create(tmp_path, ChronologyConfig, {"items.seed": 3})
    with pytest.raises(InputError, match="workspace of the chronology recipe"):
        Workspace.create(tmp_path, ExplicaConfig, {})
