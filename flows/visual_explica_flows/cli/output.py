"""Results, on standard output."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from visual_explica.core.status import Status
    from visual_explica.core.workspace import Workspace


def print_json_line(**fields: object) -> None:
    print(json.dumps(fields, ensure_ascii=False), flush=True)


def print_status(workspace: "Workspace", status: "Status", max_cases: int | None = None) -> None:
    from visual_explica.recipes.explica.advice import next_steps, shown

    print_funnel(status)
    if status.built:
        print(f"\nThe report is {shown(workspace.report)}")
    print(*next_steps(workspace, status, max_cases), sep="\n")


def print_funnel(status: "Status") -> None:
    from visual_explica.recipes.explica.advice import funnel_rows

    for stage, total, parts in funnel_rows(status):
        print(f"{stage:<14}{total:>10,}   {parts}")
