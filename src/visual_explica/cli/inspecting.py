"""Commands that run one stage and print JSON lines."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.cli.options import Assignments, Ids, WorkspaceArgument, changed_settings
from visual_explica.cli.output import print_json_line
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.recipes.explica.settings import ExplicaConfig

if TYPE_CHECKING:
    from visual_explica.core.cache import Cache

Table = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A table of pairs or of steps, or a folder of videos.", show_default=False),
]


def pairs(file: Table, ids: Ids = None) -> None:
    """Print the items that a build would make of a table."""
    from visual_explica.recipes.explica.pairs import sentence_of
    from visual_explica.recipes.explica.selection import read_selection
    from visual_explica.recipes.explica.settings import PairsConfig

    for pair in read_selection(PairsConfig(file=str(file), ids=ids)).pairs:
        for item in pair.items:
            sentences = {"sentence_a": sentence_of(item.sentence_a), "sentence_b": sentence_of(item.sentence_b)}
            print_json_line(pair_id=pair.pair_id, **sentences, connective=item.connective)


def queries(file: Table, assignments: Assignments = None) -> None:
    """Print each distinct sentence with its names masked, lemmatised, and as it would be searched for."""
    from visual_explica.recipes.explica.selection import read_any
    from visual_explica.recipes.explica.settings import PairsConfig
    from visual_explica.recipes.explica.text.queries import generation_prompt, search_text, write_queries

    sentences = [sentence for pair in read_any(file, PairsConfig()).pairs for sentence in pair.sentences]
    with _without_workspace(assignments) as (config, cache):
        for query in write_queries(sentences, config.text, cache).values():
            forms = {"sentence": query.sentence, "masked": query.masked, "lemmatized": query.lemmatized}
            print_json_line(**forms, query=search_text(query, config.text), prompt=generation_prompt(query))


def dates(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One date each.", show_default=False)],
    circa_years: Annotated[int, typer.Option(min=1, max=100, help='The years that "ca." means either way.')] = 10,
) -> None:
    """Print the years that surely hold each written date, or why it is not understood."""
    from visual_explica.recipes.chronology.dates.reading import read_date
    from visual_explica.recipes.chronology.dates.spans import DateError

    for text in texts:
        try:
            span = read_date(text, circa_years)
            print_json_line(text=text, year_from=span.first, year_to=span.last, problem=None)
        except DateError as error:
            print_json_line(text=text, year_from=None, year_to=None, problem=str(error))


def search(
    workspace: WorkspaceArgument,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One query each.", show_default=False)],
    k: Annotated[int, typer.Option("-k", min=1, help="Hits per query.")] = 10,
) -> None:
    """Print the pictures nearest to each text, as typed and unscreened."""
    from visual_explica.index.picture_search import UNSCORED
    from visual_explica.recipes.workspaces import read_build
    from visual_explica.workspace.folder import Workspace

    if not all(text.strip() for text in texts):
        raise InputError("A query is empty.")
    with read_build(Workspace.open(workspace)) as build:
        pictures = build.search(build.rows)
        if pictures.is_empty:
            raise InputError(f"{workspace} has no pictures indexed with {build.embedder.name}. Run `index` first.")
        for text, hits in zip(texts, pictures.search(texts, k), strict=True):
            postponed = pictures.postponed(text)
            if postponed:
                raise ServiceError(postponed)
            scored = [hit for hit in hits if hit.score != UNSCORED]
            for rank, hit in enumerate(scored, 1):
                listing = hit.listing()
                found = {"score": round(hit.score, 6), "source": listing.location, "image_id": listing.image_id}
                print_json_line(query=text, rank=rank, **found)


def screen(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Picture files.", show_default=False)],
    sentence: Annotated[str | None, typer.Option(help="Also reject pictures that spell out this sentence.")] = None,
    assignments: Assignments = None,
) -> None:
    """Print whether each picture would be shown to annotators, and if not, why."""
    from visual_explica.recipes.explica.screening import screen_files

    with _without_workspace(assignments) as (config, cache):
        verdicts = list(screen_files(images, sentence, config.screening, config.encoder, cache))
    for verdict in verdicts:
        print_json_line(
            file=str(verdict.file),
            ok=not verdict.reasons,
            reasons=verdict.reasons,
            text=verdict.text,
            width=verdict.width,
            height=verdict.height,
        )


@contextmanager
def _without_workspace(assignments: list[str] | None) -> Iterator[tuple[ExplicaConfig, "Cache"]]:
    """Yields the default settings under the given ones, and a cache that is not saved."""
    from visual_explica.core.cache import Cache
    from visual_explica.workspace.settings_file import read_config

    config = read_config(ExplicaConfig, None, changed_settings(ExplicaConfig, assignments))
    with closing(Cache(None)) as cache:
        yield config, cache
