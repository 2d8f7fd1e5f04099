"""Results, on standard output."""

import json
import re
import sys
from collections.abc import Iterable

from visual_explica.core.files import shown
from visual_explica.core.status import FunnelStage, Status
from visual_explica.core.workspace import Workspace


def print_json_line(**fields: object) -> None:
    print(json.dumps(fields, ensure_ascii=(sys.stdout.encoding or "utf-8").lower() != "utf-8"), flush=True)


def print_lines(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def printable(text: str) -> str:
    """For text that others wrote, whose control characters must not reach the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def print_status(workspace: Workspace, status: Status, max_cases: int | None = None) -> None:
    print_stages(status.stages())
    if status.built:
        print(f"\nThe report is {shown(workspace.report)}")
    print_lines(*status.next_steps(workspace, max_cases))


def print_stages(stages: Iterable[FunnelStage]) -> None:
    for stage, total, parts in stages:
        print(f"{stage:<14}{total:>10,}   {parts}")
