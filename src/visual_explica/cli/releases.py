"""Commands for those who have a release."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from visual_explica import api
from visual_explica.cli.options import ReleaseArgument
from visual_explica.cli.output import print_lines
from visual_explica.core.errors import DamagedReleaseError, InputError
from visual_explica.recipes.registry import recipe_of


def verify(release: ReleaseArgument) -> None:
    """Check a release's hashes, schemas, labels, gray pictures, licenses and counts of votes."""
    try:
        print(api.verify(release))
    except DamagedReleaseError as error:
        print_lines(*error.problems)
        raise typer.Exit(1) from None


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A release's folder.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another release's folder.", show_default=False)],
) -> None:
    """List the items, credits and files that differ between two releases."""
    from visual_explica.release.files import read_manifest
    from visual_explica.release.verify import check_hashes
    from visual_explica.release.versions import compare

    before = read_manifest(old)
    after = read_manifest(new)
    if before.recipe != after.recipe:
        raise InputError(f"{old} and {new} are releases of different recipes, so they have no items in common.")
    for release, manifest in ((old, before), (new, after)):
        problems = list(check_hashes(release, manifest))
        if problems:
            raise InputError(f"{release / problems[0].file} {problems[0].cause}. Copy the release again.")
    layout = recipe_of(new).layout
    describe = layout.describe
    found = compare(layout, old, new)
    files = sorted({name for name, _ in before.files.items() ^ after.files.items()})
    # An item may have a row for each condition, and is named once.
    added = {row["item_id"]: describe(row) for row in found.added}
    removed = {row["item_id"]: describe(row) for row in found.removed}
    changed = {row["item_id"]: f"{describe(row)} ({', '.join(columns)})" for row, columns in found.changed}
    # A recipe's own columns, such as a date, and who chose a picture are facts about it, and no credit.
    fact_columns = {*layout.image_columns, "selected_by", "picked_by"}
    facts = _among(found.credits, lambda column: column in fact_columns)
    credits = _among(found.credits, lambda column: column not in fact_columns)
    print_lines(
        f"{before.version} to {after.version}. Items: {len(added)} added, {len(removed)} removed, "
        f"{len(changed)} changed. Credits: {len(credits)} changed. Files: {len(files)} differ.",
        *(f"added    {line}" for line in added.values()),
        *(f"removed  {line}" for line in removed.values()),
        *(f"changed  {line}" for line in changed.values()),
        *(f"notes    {describe(row)} ({', '.join(columns)})" for row, columns in found.annotated),
        *(f"picture  {line}" for line in facts),
        *(f"credit   {line}" for line in credits),
        *(f"file     {name}" for name in files),
    )


def _among(changes: Mapping[str, Sequence[str]], is_wanted: Callable[[str], bool]) -> list[str]:
    """Returns a line for each picture in which a wanted column has changed."""
    lines = []
    for image_id, columns in changes.items():
        wanted = list(filter(is_wanted, columns))
        if wanted:
            lines.append(f"{image_id} ({', '.join(wanted)})")
    return lines


def publish(
    release: ReleaseArgument,
    destination: Annotated[
        str,
        typer.Argument(metavar="ADDRESS", help="hf://datasets/OWNER/NAME, or any fsspec address.", show_default=False),
    ],
    public: Annotated[bool, typer.Option("--public", help="Make a Hugging Face dataset public.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be sent.")] = False,
    hide_answers: Annotated[
        bool, typer.Option("--hide-answers", help="Publish questions and pictures, with only a few answers.")
    ] = False,
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The store's address on the web. Default: release.url.")
    ] = None,
) -> None:
    """Verify a release and copy it to a store, or to a private Hugging Face dataset with a version tag."""
    print(api.publish(release, destination, public=public, dry_run=dry_run, hide_answers=hide_answers, url=url))
