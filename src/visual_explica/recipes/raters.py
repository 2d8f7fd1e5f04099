"""The lead's rulings on a study's raters, whether they are typed or clicked."""

from collections.abc import Sequence
from datetime import UTC, datetime

from visual_explica.core.errors import InputError
from visual_explica.recipes.registry import recipe_named
from visual_explica.release.files import read_votes
from visual_explica.release.listing import list_releases
from visual_explica.study.records import PayRuling, RaterRuling, StudyLog
from visual_explica.study.study import Study
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.inventory import guarded_against_loss
from visual_explica.workspace.settings_file import Changes


def open_study(workspace: Workspace, changes: Changes | None = None) -> Study:
    """Returns the study as its log stands, under the settings as they would be with `changes`."""
    recipe = recipe_named(workspace.recipe)
    rules = recipe.study_rules(workspace, workspace.config(recipe.config, changes))
    return Study(workspace, rules)


def rule_on_rater(workspace: Workspace, name: str, *, keep: bool) -> list[str]:
    """Logs whether a rater's answers count, and returns lines for the lead."""
    log = StudyLog(workspace.study)
    address = log.find_rater(name)
    alias = log.pseudonyms()[address]
    cause = open_study(workspace).why_keeping_is_useless(address) if keep else None
    if cause:
        raise InputError(f"Keeping {alias} would count nothing, because {cause}.")
    with guarded_against_loss(workspace):
        log.append([RaterRuling(kind="keep" if keep else "drop", rater=address, at=datetime.now(UTC))])

    lines = [f"{alias} is {address}."]
    releases = [] if keep else list_releases(workspace.releases)
    holding = [release.name for release in releases if any(vote["rater"] == alias for vote in read_votes(release))]
    if holding:
        lines.append(
            f"These releases hold {alias}'s answers, and never change: {', '.join(holding)}. Publish a later one."
        )
    return lines


def rule_on_pay(workspace: Workspace, *, refuse: Sequence[str] = (), approve: Sequence[str] = ()) -> list[str]:
    """Logs whether these raters are to be paid, and returns lines for the lead."""
    log = StudyLog(workspace.study)
    now = datetime.now(UTC)
    rulings = [PayRuling(kind="no_pay", rater=log.find_rater(name), at=now) for name in refuse]
    rulings += [PayRuling(kind="pay", rater=log.find_rater(name), at=now) for name in approve]
    with guarded_against_loss(workspace):
        log.append(rulings)
    return ["Logged. This changes the ids to approve, and not whose answers count."]
