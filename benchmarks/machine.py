"""Names the kind of machine, which belongs beside any timing."""

import platform
import re
from pathlib import Path

from visual_explica.core.threads import CORES


def describe_machine() -> str:
    described = Path("/proc/cpuinfo")
    text = described.read_text() if described.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    if not name:
        return f"{CORES} cores of {platform.processor() or platform.machine()}"
    return f"{CORES} cores of {name[1]}, {'with' if 'vnni' in text else 'without'} VNNI"
