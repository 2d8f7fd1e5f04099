"""The lead's commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.core.errors import InputError
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica_flows.cli.options import WorkspaceArgument

if TYPE_CHECKING:
    from visual_explica.recipes.explica.picking.lead import Lead

Sentence = Annotated[str, typer.Argument(metavar="SENTENCE", help="The sentence, as in the table.", show_default=False)]


def settle(
    workspace: WorkspaceArgument,
    sentence: Sentence,
    image: Annotated[str | None, typer.Option(metavar="ID", help="Its picture's id, or the start of it.")] = None,
    exclude: Annotated[bool, typer.Option("--exclude", help="Exclude the pairs that hold it.")] = False,
) -> None:
    """Give a sentence a picture, or exclude it, whatever annotators said."""
    if exclude == (image is not None):
        raise InputError("Give either --image ID or --exclude.")
    with _deciding(workspace) as lead:
        if image is None:
            lead.rule("exclude", sentence)
        else:
            lead.settle(sentence, image)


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
    with _deciding(workspace) as lead:
        image_id = lead.supply(sentence, file, license, {"author": author, "title": title, "source_url": source_url})
        print(f"Its image id is {image_id}")


def reopen(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Set aside all that was decided for a sentence, and offer it afresh."""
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
    with _deciding(workspace) as lead:
        lead.reword(old, new)


def approve(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Allow pictures to be generated for a sensitive sentence."""
    with _deciding(workspace) as lead:
        lead.rule("approve", sentence)


def ban(
    workspace: WorkspaceArgument,
    image: Annotated[
        str, typer.Argument(metavar="ID", help="The picture's id, or the start of it.", show_default=False)
    ],
) -> None:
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
    from visual_explica.recipes.explica.picking.form import PICK_FORM

    with _deciding(workspace) as lead:
        print(f"New or edited answers: {answers.import_answers(PICK_FORM, lead.log, file)}")


@contextmanager
def _deciding(workspace: Path) -> Iterator["Lead"]:
    from visual_explica.recipes.explica.picking.decisions import PickLog
    from visual_explica.recipes.explica.picking.lead import Lead
    from visual_explica_flows.build import open_build

    with open_build(workspace) as build:
        log, config = PickLog(build.workspace.decisions), build.workspace.config(ExplicaConfig)
        yield Lead(log, build.store, build.inspector, config, build.cache)
    print("Logged. The next build applies it.")
