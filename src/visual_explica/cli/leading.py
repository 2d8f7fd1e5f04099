"""The lead's commands. The workspace's recipe says what each of them does."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from visual_explica.cli.options import WorkspaceArgument
from visual_explica.cli.output import print_lines
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.core.models import model_name
from visual_explica.recipes.registry import recipe_named
from visual_explica.workspace.folder import Workspace

if TYPE_CHECKING:
    from visual_explica.recipes.shared.lead import Lead

log = logging.getLogger(__name__)

LOGGED = "Logged. The next build applies it."


Sentence = Annotated[str, typer.Argument(metavar="SENTENCE", help="The sentence, as in the table.", show_default=False)]
ImageId = Annotated[str, typer.Argument(metavar="ID", help="The picture's id, or the start of it.", show_default=False)]
Keys = Annotated[
    list[str], typer.Argument(metavar="ID...", help="The ids of pairs, or of dated pictures.", show_default=False)
]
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
    given = {option: value for option, value in {"image": image, "date": date}.items() if value is not None}
    with leading(workspace) as lead:
        if exclude and not given:
            rule(lead, lead.exclude(sentence))
        elif not exclude and list(given) == [lead.SETTLE_OPTION]:
            rule(lead, lead.settle(sentence, given[lead.SETTLE_OPTION]))
        else:
            raise InputError(f"Give either --{lead.SETTLE_OPTION} {lead.SETTLE_VALUE} or --exclude.")


def keep(workspace: WorkspaceArgument, keys: Keys) -> None:
    """Record that you have looked these pairs or dated pictures over, and keep them as they are."""
    with leading(workspace) as lead:
        rule(lead, [ruling for key in dict.fromkeys(keys) for ruling in lead.keep(key)])


def drop(workspace: WorkspaceArgument, keys: Keys) -> None:
    """Leave these pairs or dated pictures out. Other pairs with the same sentences stay."""
    with leading(workspace) as lead:
        rule(lead, [ruling for key in dict.fromkeys(keys) for ruling in lead.drop(key)])


def supply(
    workspace: WorkspaceArgument,
    sentence: Sentence,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The picture.", show_default=False)],
    license: Annotated[
        str, typer.Option(help="As in 'CC BY 4.0', cc0, the license's URL, or generated.", show_default=False)
    ],
    author: Annotated[str | None, typer.Option(help="Whom to credit.")] = None,
    title: Annotated[str | None, typer.Option(help="The picture's title.")] = None,
    source_url: Annotated[str | None, typer.Option(help="Where it is published.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that generated it.")] = None,
    prompt: Annotated[str | None, typer.Option(help="The prompt from which that model made it.")] = None,
) -> None:
    """Settle a sentence with a picture of your own."""
    if bool(model) != bool(prompt):
        raise InputError("Give both --model and --prompt for a picture that a model made.")
    credits = {"author": author, "title": title, "source_url": source_url, "prompt": prompt}
    credits["model"] = model and model_name(model)
    with leading(workspace) as lead:
        [ruling] = lead.supply(sentence, file, license, credits)
        print(f"Its image id is {ruling.image_id}")
        rule(lead, [ruling])


def reopen(workspace: WorkspaceArgument, sentence: Subject) -> None:
    """Set aside all that was decided for a sentence or a dated picture, and offer it afresh."""
    with leading(workspace) as lead:
        rule(lead, lead.reopen(sentence))


def undo(workspace: WorkspaceArgument, sentence: Subject) -> None:
    """Take back your latest ruling on a sentence or a dated picture, or the ruling of a time that the report gives.

    A ban cannot be taken back.
    """
    with leading(workspace) as lead:
        undos = lead.undo(sentence)
        [undone, *_] = (ruling for ruling in lead.log.rulings() if ruling.at == undos[0].undoes)
        print_lines(f"Undone: {undone.in_words()}")
        rule(lead, undos)


def reword(
    workspace: WorkspaceArgument,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The sentence as it was.", show_default=False)],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="The sentence as the table has it now.", show_default=False)
    ],
) -> None:
    """Carry a sentence's picks and rulings over to its new wording."""
    with leading(workspace) as lead:
        rule(lead, lead.reword(old, new))


def approve(workspace: WorkspaceArgument, sentence: Sentence) -> None:
    """Allow pictures to be generated for a sensitive sentence."""
    with leading(workspace) as lead:
        rule(lead, lead.approve(sentence))


def allow(workspace: WorkspaceArgument, image: ImageId) -> None:
    """Dismiss the reports of a picture, so that it is offered again."""
    with leading(workspace) as lead:
        rule(lead, lead.allow(image))


def ban(workspace: WorkspaceArgument, image: ImageId) -> None:
    """Keep a picture out of every later offer and release, for good, and list the releases that hold it."""
    with leading(workspace) as lead:
        [ruling] = lead.ban(image)
        rule(lead, [ruling])
        holding = lead.releases_holding(ruling.image_id)
        print("These releases hold it. Withdraw any that you have published:" if holding else "No release holds it.")
        for release in holding:
            print(f"    {shown(release)}")


def import_answers(
    workspace: WorkspaceArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export in the format JSON.", show_default=False)],
) -> None:
    """Log the answers in a file exported from Label Studio."""
    from visual_explica.annotation.label_studio import answers

    with leading(workspace) as lead:
        form = recipe_named(Workspace(workspace).recipe).form()
        print(f"New or edited answers: {answers.import_answers(form, lead.log, file)}")


def rule(lead: "Lead[Any, Any]", rulings: list[Any]) -> None:
    """Logs the rulings, and prints what they change."""
    cost = lead.cost(rulings)
    lead.apply(rulings)
    for warning in cost.warnings:
        log.warning("%s", warning)
    print_lines(*cost.lines)


@contextmanager
def leading(workspace: Path) -> Iterator["Lead[Any, Any]"]:
    """Yields the commands of the workspace's recipe. If the block succeeds, it says that the ruling is logged."""
    from visual_explica.recipes.shared.withholding import Withholding
    from visual_explica.recipes.workspaces import read_build

    opened = Workspace.open(workspace)
    recipe = recipe_named(opened.recipe)
    with read_build(opened) as build:
        yield recipe.open_lead(build)
    Withholding(opened, recipe).delete_shown_copies()
    print(LOGGED)
