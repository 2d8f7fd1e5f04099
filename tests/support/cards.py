"""Reads a release's card for the facts that it states, whatever its wording."""

import re


def card_says(release, *terms):
    """Says whether one sentence or table row has all these figures and words. A word may go on, as in a plural."""
    text = (release / "README.md").read_text().replace("\\", "")
    figures = [rf"(?<![\d.,]){re.escape(str(term))}(?![.,]?\d)" for term in terms if not isinstance(term, str)]
    patterns = [*figures, *(rf"\b{re.escape(term)}" for term in terms if isinstance(term, str))]
    statements = re.split(r"(?<=[a-z)][.!?])\s+|\n", text)
    return any(all(re.search(pattern, statement, re.IGNORECASE) for pattern in patterns) for statement in statements)
