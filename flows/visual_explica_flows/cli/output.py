"""Results, on standard output."""

import json
from collections.abc import Iterable

from visual_explica.core.files import shown
from visual_explica.core.status import Stage, Status
from visual_explica.core.workspace import Workspace


def print_json_line(**fields: object) -> None:
    print(json.dumps(fields, ensure_ascii=False), flush=True)


def print_status(workspace: Workspace, status: Status, max_cases: int | None = None) -> None:
    print_stages(status.stages())
    if status.built:
        print(f"\nThe report is {shown(workspace.report)}")
    print(*status.next_steps(workspace, max_cases), sep="\n")


def print_stages(stages: Iterable[Stage]) -> None:
    for stage, total, parts in stages:
        print(f"{stage:<14}{total:>10,}   {parts}")
