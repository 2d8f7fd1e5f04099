"""The lead's commands."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from visual_explica.core.errors import InputError
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica_flows.cli.options import WorkspaceArgument

if TYPE_CHECKING:
    from visual_explica.recipes.chronology.checking.lead import CheckLead
    from visual_explica.recipes.explica.picking.lead import Lead

LOGGED = "Logged. The next build applies it."

Sentence = Annotated[str, typer.Argument(metavar="SENTENCE", help="The sentence, as in the table.", show_default=False)]
ImageId = Annotated[str, typer.Argument(metavar="ID", help="The picture's id, or the start of it.", show_default=False)]
Subject = Annotated[
    str,
    typer.Argument(
        metavar="SENTENCE|ID", help="The sentence, or in a chronology workspace a picture's id.", show_default=False
    ),
]


def settle(
    workspace: WorkspaceArgument,
    sentence: Subject,
    image: Annotated[str | None, typer.Option(metavar="ID", help="Its picture's id, or the start of it.")] = None,
    date: Annotated[str | None, typer.Option(metavar="TEXT", help="Keep a dated picture, with this date.")] = None,
    exclude: Annotated[bool, typer.Option("--exclude", help="Exclude it, and any pair that holds it.")] = False,
) -> None:
    """Give a sentence a picture or a picture a date, or exclude it, whatever annotators said."""
    is_dated = _is_chronology(workspace)
    given, other = (date, image) if is_dated else (image, date)
    if exclude == (given is not None) or other is not None:
        raise InputError(f"Give either {'--date TEXT' if is_dated else '--image ID'} or --exclude.")
    with _deciding(workspace) as lead:
        if given is None:
            lead.rule("exclude", sentence)
        else:
            lead.settle(sentence, given)


def supply(
    workspace: WorkspaceArgument,
    sentence: Sentence,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The picture.", show_default=False)],
    license: Annotated[str, typer.Option(help="As in 'CC BY 4.0', cc0, or the license's URL.", show_default=False)],
    author: Annotated[str | None, typer.Option(help="Whom to credit.")] = None,
    title: Annotated[str | None, typer.Option(help="The picture's title.")] = None,
    source_url: Annotated[str | None, typer.Option(help="Where it is published.")] = None,
) -> None:
    """Settle a sentence with a picture of your own."""
    with picking(workspace) as lead:
        image_id = lead.supply(sentence, file, license, {"author": author, "title": title, "source_url": source_url})
        print(f"Its image id is {image_id}")


def reopen(workspace: WorkspaceArgument, sentence: Subject) -> None:
    """Set aside all that was decided for a sentence or a dated picture, and offer it afresh."""
    with _deciding(workspace) as lead:
        lead.rule("reopen", sentence)


def reword(
    workspace: WorkspaceArgument,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The sentence as it was.", show_default=False)],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="The sentence as the table has it now.", show_default=False)
    ],
) -> None:
    """Carry a sentence's picks and rulings over to its new wording."""
    with picking(workspace) as lead:
        lead.reword(old, new)


def approve(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Allow pictures to be generated for a sensitive sentence."""
    with picking(workspace) as lead:
        lead.rule("approve", sentence)


def allow(workspace: WorkspaceArgument, image: ImageId) -> None:
    """Dismiss the reports of a picture, so that it is offered again."""
    with picking(workspace) as lead:
        lead.allow(image)


def ban(workspace: WorkspaceArgument, image: ImageId) -> None:
    """Keep a picture out of every later offer and release, for good, and list the releases that hold it."""
    from visual_explica.core.files import shown

    with _deciding(workspace) as lead:
        holding = lead.ban(image, Workspace(workspace).releases)
        print("These releases hold it. Withdraw any that you have published:" if holding else "No release holds it.")
        for release in holding:
            print(f"    {shown(release)}")


def import_answers(
    workspace: WorkspaceArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export in the format JSON.", show_default=False)],
) -> None:
    """Log the answers in a file exported from Label Studio."""
    from visual_explica.annotation.label_studio import answers
    from visual_explica.recipes.chronology.checking.form import CHECK_FORM
    from visual_explica.recipes.explica.picking.form import PICK_FORM

    form: Any = CHECK_FORM if _is_chronology(workspace) else PICK_FORM
    with _deciding(workspace) as lead:
        log: Any = lead.log
        print(f"New or edited answers: {answers.import_answers(form, log, file)}")


def _is_chronology(workspace: Path) -> bool:
    return Workspace(workspace).recipe == ChronologyConfig.NAME


def _deciding(workspace: Path) -> AbstractContextManager["Lead | CheckLead"]:
    return _checking(workspace) if _is_chronology(workspace) else picking(workspace)


@contextmanager
def picking(workspace: Path) -> Iterator["Lead"]:
    from visual_explica.recipes.explica.picking.decisions import PickLog
    from visual_explica.recipes.explica.picking.draft import read_draft
    from visual_explica.recipes.explica.picking.lead import Lead
    from visual_explica_flows.build import read_build

    if _is_chronology(workspace):
        raise InputError("This command is for sentences. A chronology workspace has `settle`, `reopen` and `ban`.")
    with read_build(Workspace.open(workspace)) as build:
        log, config = PickLog(build.workspace.decisions), build.workspace.config(ExplicaConfig)
        yield Lead(log, build.store, build.pictures, read_draft(build.workspace), build.inspector, config, build.cache)
    print(LOGGED)


@contextmanager
def _checking(workspace: Path) -> Iterator["CheckLead"]:
    from visual_explica.recipes.chronology.checking.decisions import CheckLog
    from visual_explica.recipes.chronology.checking.lead import CheckLead
    from visual_explica_flows.build import read_build

    with read_build(Workspace.open(workspace)) as build:
        known = [each.image_id for each in build.rows.every_listing() if each.image_id]
        yield CheckLead(CheckLog(build.workspace.decisions), build.store, build.inspector, known)
    print(LOGGED)
