"""Carries out what the lead clicks, once they have seen what it costs."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from visual_explica.core.errors import InputError
from visual_explica.recipes.raters import rule_on_pay, rule_on_rater
from visual_explica.recipes.shared.lead import Cost, Lead
from visual_explica.recipes.shared.lead_page import LeadPage
from visual_explica.serving.builds import Builds, ReleaseRequest
from visual_explica.workspace.folder import Workspace

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Action(BaseModel):
    """A click. It may be on a `card`, of which the page has `seen` one state. The lead has `accepted` this cost."""

    command: Literal[
        "allow",
        "approve",
        "ban",
        "drop",
        "exclude",
        "keep",
        "payments",
        "rater",
        "release",
        "reopen",
        "repick",
        "reword",
        "settle",
        "undo",
    ]
    subject: Text = ""
    value: Text = ""
    card: Text | None = None
    seen: Text | None = None
    accepted: list[str] | None = None


class Reply(BaseModel):
    """With "confirm", nothing is logged until the lead accepts the `lines`. `undo` is the time of the new rulings."""

    outcome: Literal["done", "confirm", "refused"]
    lines: list[str]
    undo: str | None = None


def rule(action: Action, lead: Lead[Any, Any], page: LeadPage) -> Reply:
    """Logs an action's rulings, unless the lead has yet to accept what they would cost now."""
    is_current = action.card in page.board.standings and page.seen(action.card or "") == action.seen
    if action.card is not None and not is_current and action.command not in ("undo", "ban"):
        raise InputError("This has changed since it was shown, so nothing was logged. Look at it again.")
    rulings = _rulings_for(action, lead)
    if not rulings:
        return Reply(outcome="done", lines=["It was so already."])

    cost = lead.cost(rulings)
    lines = [*cost.warnings, *(cost.lines or _no_change(action, page))]
    if action.command == "ban":
        lines += _ban_lines(lead, rulings[0].image_id)
    if _needs_accepting(action, cost, lines):
        return Reply(outcome="confirm", lines=lines)

    done = _done(action, rulings, lead, page)
    lead.apply(rulings)
    can_be_undone = action.command not in ("ban", "undo")
    return Reply(outcome="done", lines=[done, *lines], undo=rulings[0].at.isoformat() if can_be_undone else None)


def _rulings_for(action: Action, lead: Lead[Any, Any]) -> list[Any]:
    match action.command:
        case "settle":
            return lead.settle(action.subject, action.value)
        case "reword":
            return lead.reword(action.subject, action.value)
        case "repick":
            return lead.repick([action.subject] if action.subject else None)
        case _:
            rulings: list[Any] = getattr(lead, action.command)(action.subject)
            return rulings


def _needs_accepting(action: Action, cost: Cost, lines: list[str]) -> bool:
    """What the lead has accepted counts only if it is still what would follow."""
    return cost.are_surprising and action.accepted != lines


def _no_change(action: Action, page: LeadPage) -> list[str]:
    board = page.board
    return [] if action.command == "keep" else [f"The {board.noun}s that are {board.ready_word} stay as they are."]


def _ban_lines(lead: Lead[Any, Any], image_id: str) -> list[str]:
    lines = ["A ban is for good, and cannot be undone. It also holds for copies of the picture."]
    holding = [release.name for release in lead.releases_holding(image_id)]
    if holding:
        lines.append(f"These releases hold it. Withdraw any that you have published: {', '.join(holding)}.")
    return lines


def _done(action: Action, rulings: Sequence[Any], lead: Lead[Any, Any], page: LeadPage) -> str:
    if action.command == "undo":
        [undone, *_] = (ruling for ruling in lead.log.rulings() if ruling.at == rulings[0].undoes)
        return f"Undone: {undone.in_words()}"
    name = f"{page.board.standings[action.card].name}: " if action.card in page.board.standings and action.card else ""
    return f"{name}{rulings[0].in_words()}"


def ask_for_release(action: Action, page: LeadPage, builds: Builds) -> Reply:
    """Has the next build write a release, once the lead has seen what it would change."""
    partial = bool(action.value)
    status = page.status
    if not status.may_release(partial=partial):
        raise InputError("There can be no release now, because things are pending, or because nothing is ready.")
    lines = [page.summary_of_changes()] if page.latest else []
    if status.pending:
        lines.append(f"It is partial, and leaves out the {status.pending:,} that are pending.")
    lines.append("A release gets a version number, and never changes. Nothing is published.")
    if action.accepted != lines:
        return Reply(outcome="confirm", lines=lines)
    builds.release_request = ReleaseRequest(partial)
    return Reply(outcome="done", lines=["The release is on its way."])


def rule_on_study(action: Action, workspace: Workspace) -> Reply:
    """Logs whether a rater's answers count, or whether they are paid."""
    name = action.subject
    match action.command, action.value:
        case "rater", "keep" | "drop":
            lines = [*rule_on_rater(workspace, name, keep=action.value == "keep"), "Logged."]
        case "payments", "refuse":
            lines = rule_on_pay(workspace, refuse=[name])
        case "payments", "approve":
            lines = rule_on_pay(workspace, approve=[name])
        case _:
            raise InputError("The page has no such button.")
    return Reply(outcome="done", lines=lines)
