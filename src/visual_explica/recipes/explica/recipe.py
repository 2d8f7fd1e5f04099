"""The explica recipe: pairs of sentences, each with a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from visual_explica.recipes.explica.grounding import GROUNDING
from visual_explica.recipes.explica.settings import PRESETS, ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.tables import LAYOUT
from visual_explica.recipes.explica.tasks import TASKS
from visual_explica.recipes.shared.recipe import Recipe
from visual_explica.workspace.settings_file import Changes

if TYPE_CHECKING:
    from visual_explica.annotation.label_studio.forms import Form
    from visual_explica.annotation.log import ReviewLog
    from visual_explica.core.cache import Cache
    from visual_explica.index.progress import Searches
    from visual_explica.recipes.shared.build import Build
    from visual_explica.recipes.shared.lead import Lead
    from visual_explica.study.design import Design
    from visual_explica.study.study import StudyRules
    from visual_explica.workspace.folder import Workspace


class ExplicaRecipe(Recipe[ExplicaConfig]):
    name = "explica"
    config = ExplicaConfig
    status = ExplicaStatus
    layout = LAYOUT
    tasks = (*TASKS, GROUNDING)
    input_options = {"pairs": "pairs.file", "ids": "pairs.ids"}
    presets = PRESETS
    study_only_tasks = ("fit",)
    no_training = "An explica release has only a test split, and ExpliCa's authors forbid training on their data."

    def setting_for(self, option: str, value: str) -> str:
        from visual_explica.recipes.explica.parent import is_release

        return "pairs.parent" if option == "pairs" and is_release(value) else self.input_options[option]

    def write_demo(self, folder: Path) -> Changes:
        from visual_explica.recipes.explica.demo import write_sample

        return write_sample(folder)

    def check_inputs(self, config: ExplicaConfig) -> None:
        from visual_explica.recipes.explica.steps.inputs import read_inputs

        read_inputs(config)

    def form(self) -> "Form[Any, Any]":
        from visual_explica.recipes.explica.picking.form import PICK_FORM

        return PICK_FORM

    def open_log(self, workspace: "Workspace") -> "ReviewLog[Any, Any]":
        from visual_explica.recipes.explica.picking.decisions import PickLog

        return PickLog(workspace.decisions)

    def open_lead(self, build: "Build") -> "Lead[Any, Any]":
        from visual_explica.recipes.explica.findings import ExplicaStore
        from visual_explica.recipes.explica.lead import PickLead

        store = ExplicaStore(build.findings, build.store)
        return PickLead(
            build.workspace,
            store,
            images=build.store,
            pictures=build.pictures,
            inspector=build.inspector,
            cache=build.cache,
        )

    def search_for_lead(self, build: "Build", subject: str, words: str) -> None:
        from visual_explica.recipes.explica.parts import ExplicaParts

        ExplicaParts(build).finder.search_for_lead(subject, words)

    def study_design(self) -> "Design":
        from visual_explica.recipes.explica.study import DESIGN

        return DESIGN

    def study_rules(self, workspace: "Workspace", config: ExplicaConfig) -> "StudyRules":
        from visual_explica.recipes.explica.picking.decisions import PickLog
        from visual_explica.recipes.explica.selection import read_selection
        from visual_explica.recipes.explica.study import study_rules

        pairs = read_selection(config.pairs).table.pairs
        return study_rules(PickLog(workspace.decisions), pairs, config.study)

    def holds_pictures(self, option: str, heading: str) -> bool:
        from visual_explica.recipes.explica.table_cells import PICTURE_COLUMNS, plain_name

        return option == "pairs" and plain_name(heading) in (*PICTURE_COLUMNS, "image")

    def expected_searches(self, config: ExplicaConfig, cache: "Cache") -> "Searches | None":
        from visual_explica.recipes.explica.searches import expected_searches

        return expected_searches(config, cache)

    def warm_up(self, config: ExplicaConfig, build: "Build") -> None:
        from visual_explica.screening.ocr import TextReader

        if not build.embedder.folder.read_identity():  # No build has searched yet, and perhaps none will.
            return
        TextReader().warm_up()
        if not config.review.is_automatic:  # Only annotators type new searches.
            build.embedder.warm_up()
