"""How soon a click shows with 4,000 pairs. Their pictures and searches are made up, and the answers are scripted."""

import random
import shutil
from datetime import UTC, datetime

from benchmarks.made_up_workspace import scripted_builds, write_workspace
from benchmarks.serving import time_clicks
from benchmarks.shared import SCRATCH, figure
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.web.lead_server import lead_server
from visual_explica.workspace.folder import Workspace

PAIRS = 4000
PICTURES = 12_000
ANSWERS = 7000
_HITS = 20


def main() -> None:
    original = SCRATCH / "made-up"
    if not (original / "status.json").exists():
        shutil.rmtree(original, ignore_errors=True)
        write_workspace(original, pairs=PAIRS, pictures=PICTURES, settings={})
        with scripted_builds(Workspace(original), most_hits=_HITS) as builds:
            builds.run()

    for case, mode in ((f"With {ANSWERS:,} answers", "label-studio"), ("In a draft", "auto")):
        root = SCRATCH / "clicks"
        shutil.rmtree(root, ignore_errors=True)
        workspace = Workspace.create(shutil.copytree(original, root), ExplicaConfig, {"review.mode": mode})
        with scripted_builds(workspace, most_hits=_HITS) as builds:
            if mode != "auto":
                _answer(workspace, [ask.offer for ask in builds.run().to_ask().values()][:ANSWERS])
            plan = builds.run()
        figure(case, f"{len(plan.ready_pairs()):,} of {PAIRS:,} pairs are ready")
        with lead_server(workspace, 0) as report:
            time_clicks(f"    {case}", report)


def _answer(workspace: Workspace, offers: list) -> None:
    chance = random.Random(0)
    taken = set()
    answers = []
    for number, offer in enumerate(offers):
        pick = next((image_id for image_id in offer.offered if image_id not in taken), chance.choice(offer.offered))
        taken.add(pick)
        origin = {"annotator": "script", "at": datetime.now(UTC), "answer_id": str(number), "task_id": str(number)}
        answers.append(PickAnswer(**offer.model_dump(), kind="pick", pick=pick, **origin))
    PickLog(workspace.decisions).append(answers)
