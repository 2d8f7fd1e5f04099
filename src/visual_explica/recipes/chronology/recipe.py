"""The chronology recipe: questions about when pictures are from."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from visual_explica.evaluation.tasks import Overall
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.tables import LAYOUT
from visual_explica.recipes.chronology.tasks import TASKS, overall_score
from visual_explica.recipes.shared.recipe import Recipe
from visual_explica.workspace.settings_file import Changes

if TYPE_CHECKING:
    from visual_explica.annotation.label_studio.forms import Form
    from visual_explica.annotation.log import ReviewLog
    from visual_explica.recipes.shared.build import Build
    from visual_explica.recipes.shared.lead import Lead
    from visual_explica.study.design import Design
    from visual_explica.study.study import StudyRules
    from visual_explica.workspace.folder import Workspace


class ChronologyRecipe(Recipe[ChronologyConfig]):
    name = "chronology"
    config = ChronologyConfig
    status = ChronologyStatus
    layout = LAYOUT
    tasks = TASKS
    input_options = {"events": "events.file"}
    has_look_alikes = True

    @property
    def overall(self) -> Overall:
        return overall_score

    def write_demo(self, folder: Path) -> Changes:
        from visual_explica.recipes.chronology.demo import write_dated_sample

        return write_dated_sample(folder)

    def check_inputs(self, config: ChronologyConfig) -> None:
        from visual_explica.recipes.chronology.steps.inputs import read_inputs

        read_inputs(config)

    def form(self) -> "Form[Any, Any]":
        from visual_explica.recipes.chronology.checking.form import CHECK_FORM

        return CHECK_FORM

    def open_log(self, workspace: "Workspace") -> "ReviewLog[Any, Any]":
        from visual_explica.recipes.chronology.checking.decisions import CheckLog

        return CheckLog(workspace.decisions)

    def open_lead(self, build: "Build") -> "Lead[Any, Any]":
        from visual_explica.recipes.chronology.lead import CheckLead

        return CheckLead(build.workspace, build.findings, build.store, build.inspector, lambda: build.rows)

    def study_design(self) -> "Design":
        from visual_explica.recipes.chronology.study import DESIGN

        return DESIGN

    def study_rules(self, workspace: "Workspace", config: ChronologyConfig) -> "StudyRules":
        from visual_explica.recipes.chronology.checking.decisions import CheckLog
        from visual_explica.recipes.chronology.study import study_rules

        return study_rules(CheckLog(workspace.decisions), config.study)
