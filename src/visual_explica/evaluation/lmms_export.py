"""Writes a release's tasks for lmms-eval, in a form that runs without visual-explica."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

from visual_explica.core.files import write_atomically
from visual_explica.core.templates import templates
from visual_explica.evaluation.items import exporting, task_rows
from visual_explica.evaluation.requests import Request, Wording, list_requests
from visual_explica.evaluation.tasks import Task

GROUP = "visual_explica"

_PACKAGE = "visual_explica.evaluation"


def export_lmms_tasks(release: Path, folder: Path, tasks: Sequence[Task]) -> dict[str, int]:
    """Writes each task's questions, pictures and configuration to `folder`, with the code that scores the replies.

    Returns the number of questions in each task, by the task's name in lmms-eval.
    """
    template = templates(_PACKAGE).get_template("lmms_task.yaml")
    counts = {}
    with exporting(release, folder) as unfinished:
        (unfinished / "pictures").mkdir()
        for task in tasks:
            requests = list_requests(release, task, task_rows(release, task), Wording(), direct=False)
            for request in requests:
                for path in request.pictures:
                    shutil.copyfile(path, unfinished / "pictures" / path.name)

            data_name = f"{task.name}.jsonl"
            lines = [json.dumps(_document(task, request)) for request in requests]
            write_atomically(unfinished / data_name, "\n".join(lines) + "\n")

            lmms_name = f"{GROUP}_{task.name}"
            configuration = template.render(name=lmms_name, data=str(folder.resolve() / data_name))
            write_atomically(unfinished / f"{task.name}.yaml", configuration)
            counts[lmms_name] = len(requests)
        write_atomically(unfinished / "group.yaml", json.dumps({"group": GROUP, "task": list(counts)}))
        write_atomically(unfinished / "reading.py", _reading_rules())
        write_atomically(unfinished / "hooks.py", (files(_PACKAGE) / "templates/lmms_hooks.py.txt").read_bytes())
    return counts


def _document(task: Task, request: Request) -> dict[str, object]:
    """Returns a request as the `doc` that the exported hooks get."""
    row = request.row
    vocabulary = task.vocabulary(request.options)
    return {
        "key": row["key"],
        "prompt": request.prompt,
        "pictures": " ".join(path.name for path in request.pictures),
        "target": task.target(row) if task.target else "",
        "in_headline": task.in_headline(row),
        "vocabulary": json.dumps(asdict(vocabulary), default=sorted),  # Sets are written as sorted lists.
    }


def _reading_rules() -> str:
    """Returns the modules that read replies, joined into one that needs only the standard library."""
    names = ("reply_text", "vocabulary", "orders", "rules")
    sources = [(files(_PACKAGE) / "reading" / f"{name}.py").read_text(encoding="utf-8") for name in names]
    return re.sub(r"(?m)^from visual_explica\..*\n", "", "\n\n".join(sources))
