"""Prints results on standard output."""

import json
import sys

from visual_explica.core.printable import printable


def print_json_line(**fields: object) -> None:
    """Prints the fields as one line of JSON. Other letters than ASCII are escaped unless the output is UTF-8."""
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
    print(json.dumps(fields, ensure_ascii=not is_utf8), flush=True)


def print_lines(*lines: str) -> None:
    """Prints lines that may hold text which others wrote."""
    for line in lines:
        print(printable(line))
