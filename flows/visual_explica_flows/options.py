"""The options of one run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BuildOptions:
    """The options of one run, which the workspace does not save.

    Attributes:
        partial: Release what is ready, even though the rest is pending.
        give_up: Take the pictures that cannot be had in this run as gone for good.
        hold_votes: Write no release for a study's new answers alone, until the study is complete.
        hold_rulings: Write no release while the lead has rulings that the latest lacks, unless a study is complete.
        dry_run: Ask no paid model and no service with a quota, and only say what would be asked.
    """

    partial: bool = False
    give_up: bool = False
    hold_votes: bool = False
    hold_rulings: bool = False
    dry_run: bool = False
