"""Writes a release's tasks for lmms-eval. They need nothing of visual-explica where they run."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

from visual_explica.core.files import write_atomically
from visual_explica.core.templates import templates
from visual_explica.evaluation.items import exporting, task_rows
from visual_explica.evaluation.requests import Wording, list_requests
from visual_explica.evaluation.tasks import Task

GROUP = "visual_explica"

_PACKAGE = "visual_explica.evaluation"


def export_lmms_tasks(release: Path, folder: Path, tasks: Sequence[Task]) -> dict[str, int]:
    """Returns the number of questions under each name that lmms-eval knows."""
    counts, template = {}, templates(_PACKAGE).get_template("lmms_task.yaml")
    with exporting(release, folder) as unfinished:
        (unfinished / "pictures").mkdir()
        for task in tasks:
            lines = []
            for request in list_requests(release, task, task_rows(release, task), Wording(), direct=False):
                for path in request.pictures:
                    shutil.copyfile(path, unfinished / "pictures" / path.name)
                row, vocabulary = request.row, task.vocabulary(request.options)
                document = {
                    "key": row["key"],
                    "prompt": request.prompt,
                    "pictures": " ".join(path.name for path in request.pictures),
                    "target": task.target(row) if task.target else "",
                    "in_headline": task.in_headline(row),
                    "vocabulary": json.dumps(asdict(vocabulary), default=sorted),
                }
                lines.append(json.dumps(document))
            name, data = f"{GROUP}_{task.name}", f"{task.name}.jsonl"
            write_atomically(unfinished / data, "\n".join(lines) + "\n")
            write_atomically(
                unfinished / f"{task.name}.yaml", template.render(name=name, data=str(folder.resolve() / data))
            )
            counts[name] = len(lines)
        write_atomically(unfinished / "group.yaml", json.dumps({"group": GROUP, "task": list(counts)}))
        write_atomically(unfinished / "reading.py", (files(_PACKAGE) / "reading.py").read_bytes())
        write_atomically(unfinished / "hooks.py", (files(_PACKAGE) / "templates/lmms_hooks.py.txt").read_bytes())
    return counts
