"""The lead's commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.core.errors import InputError
from visual_explica_flows.cli.options import WorkspaceArgument

if TYPE_CHECKING:
    from visual_explica.recipes.explica.build import Build

Sentence = Annotated[str, typer.Argument(metavar="SENTENCE", help="The sentence, as in the table.", show_default=False)]


def settle(
    workspace: WorkspaceArgument,
    sentence: Sentence,
    image: Annotated[str | None, typer.Option(metavar="ID", help="Its picture's id, or the start of it.")] = None,
    exclude: Annotated[bool, typer.Option("--exclude", help="Exclude the pairs that hold it.")] = False,
) -> None:
    """Give a sentence a picture, or exclude it, whatever annotators said."""
    from visual_explica.recipes.explica.picking import lead

    if exclude == (image is not None):
        raise InputError("Give either --image ID or --exclude.")
    with _deciding(workspace) as build:
        if image is None:
            lead.rule(build, "exclude", sentence)
        else:
            lead.settle(build, sentence, image)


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
    from visual_explica.recipes.explica.picking import lead

    with _deciding(workspace) as build:
        image_id = lead.supply(
            build, sentence, file, license, {"author": author, "title": title, "source_url": source_url}
        )
        print(f"Its image id is {image_id}")


def reopen(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Set aside all that was decided for a sentence, and offer it afresh."""
    from visual_explica.recipes.explica.picking import lead

    with _deciding(workspace) as build:
        lead.rule(build, "reopen", sentence)


def approve(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Allow pictures to be generated for a sensitive sentence."""
    from visual_explica.recipes.explica.picking import lead

    with _deciding(workspace) as build:
        lead.rule(build, "approve", sentence)


def ban(
    workspace: WorkspaceArgument,
    image: Annotated[
        str, typer.Argument(metavar="ID", help="The picture's id, or the start of it.", show_default=False)
    ],
) -> None:
    """Keep a picture out of every later offer and release, for good, and list the releases that hold it."""
    from visual_explica.core.files import shown
    from visual_explica.recipes.explica.picking import lead

    with _deciding(workspace) as build:
        holding = lead.ban(build, image)
        print("These releases hold it. Withdraw any that you have published:" if holding else "No release holds it.")
        for release in holding:
            print(f"    {shown(release)}")


def import_answers(
    workspace: WorkspaceArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export in the format JSON.", show_default=False)],
) -> None:
    """Log the answers in a file exported from Label Studio."""
    from visual_explica.recipes.explica.picking import lead

    with _deciding(workspace) as build:
        print(f"New or edited answers: {lead.import_answers(build, file)}")


@contextmanager
def _deciding(workspace: Path) -> Iterator["Build"]:
    from visual_explica.recipes.explica.build import open_build

    with open_build(workspace) as build:
        yield build
    print("Logged. The next build applies it.")
