"""What the lead's page and the runner of builds tell each other."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class ReleaseRequest:
    """The lead has pressed Release. A `partial` one leaves out what is pending."""

    partial: bool


@dataclass
class Builds:
    """`are_automatic` says whether a ruling starts a build, and `failure` why the last one failed, if it did.

    `runs` counts those that have begun.
    """

    are_automatic: bool = False
    failure: str | None = None
    release_request: ReleaseRequest | None = None
    is_running: bool = False
    runs: int = 0
