"""The functions that `visual_explica` offers, and that the commands call.

Each imports what it needs when it runs, so that importing them stays fast.
"""

from visual_explica.api.building import build, status
from visual_explica.api.evaluating import evaluate
from visual_explica.api.records import BuildStatus, Estimate, Publication, Results, Scores, Submission, Verification
from visual_explica.api.releases import publish, verify
from visual_explica.api.reporting import results
from visual_explica.api.scoring import score

__all__ = [
    "BuildStatus",
    "Estimate",
    "Publication",
    "Results",
    "Scores",
    "Submission",
    "Verification",
    "build",
    "evaluate",
    "publish",
    "results",
    "score",
    "status",
    "verify",
]
