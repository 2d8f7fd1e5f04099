"""Writes the edition of a release that has its questions and pictures, and only a few of its answers.

Nothing is copied over from the release and then cleaned. Each file is made from what a model would be sent.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from yarl import URL

from visual_explica.core.errors import InputError
from visual_explica.core.files import file_sha256, write_atomically
from visual_explica.core.templates import templates
from visual_explica.evaluation.fit_tasks import why_unfit
from visual_explica.evaluation.hidden_answers import HiddenAnswers
from visual_explica.evaluation.items import tasks_left_out
from visual_explica.evaluation.requests import Wording, list_requests
from visual_explica.evaluation.tasks import Task
from visual_explica.release.canary import canary_of
from visual_explica.release.content import front_matter
from visual_explica.release.credits import is_frame
from visual_explica.release.croissant import CROISSANT, with_other_data
from visual_explica.release.files import QUESTIONS, QuestionsListing, read_images, read_manifest, table_schema
from visual_explica.release.licensing import LICENSE_FILE, MIXED_LICENSES
from visual_explica.release.tables import IMAGE_LIST, LABELLED, TEST, TEXT_LIST, Layout, Row, Table

# Hugging Face wants the same columns in every split, so a hidden answer is an empty cell.
QUESTION_COLUMNS = {
    "item_id": "string",
    "images": IMAGE_LIST,
    "question": "string",
    "options": TEXT_LIST,
    "answer": "string",
    "canary": "string",
}
_ROWS_PER_GROUP = 50
_NEEDS_NO_CREDIT = ("cc0", "public-domain", "generated", "Unlicense", "MIT-0", "0BSD")

_NO_CHAINS = (
    "No picture is in two of its pairs, and other pairs are left out. Shared pictures could be joined into a chain, "
    "in which one answer gives away all the others. Pictures of one sequence may still be recognised by their look."
)
CANNOT_HIDE = (
    "What cannot be hidden: a credit that a license demands links to the picture's source, which may give its date or "
    "its story. Anyone can look a picture up on the web, or guess which public sentence it stands for. An "
    "event that a question quotes can be looked up too."
)


def questions_table(task: Task, split: str = TEST) -> Table:
    """Returns the table that an edition has for a task."""
    return Table(task.name, QUESTION_COLUMNS, lambda _: (), unit="item_id", split=split)


def write_questions_edition(release: Path, folder: Path, layout: Layout, tasks: Sequence[Task]) -> list[str]:
    """Writes the edition into an empty folder, and returns what the publisher should know of it."""
    manifest = read_manifest(release)
    answers = HiddenAnswers(release, tasks)
    canary = canary_of(manifest)
    splits = {task: answers.split(task) for task in answers.tasks}
    left_out = tasks_left_out(release, tasks)
    if answers.has_left_out_links:
        left_out.append(_NO_CHAINS)
    for task, split in list(splits.items()):
        if why_unfit(task, split.hidden) or not split.hidden:
            left_out.append(f"The task {task.name} is left out, since its hidden questions would lack varied answers.")
            del splits[task]
    if not splits:
        too_small = f"{release} is too small: no task is left once a few questions are published with their answers."
        raise InputError(" ".join([too_small, *left_out]))

    tables = []
    for task, split in splits.items():
        for name, rows in ((TEST, split.hidden), (LABELLED, split.labelled)):
            if rows:
                tables.append(questions_table(task, name))
                questions = _question_rows(release, answers, task, rows, is_labelled=name == LABELLED)
                _write_table(folder, tables[-1], (question | {"canary": canary} for question in questions))
    hashes = {path.relative_to(folder).as_posix(): file_sha256(path) for path in sorted(folder.rglob("*.parquet"))}

    shown = [(task, row) for task, split in splits.items() for row in (*split.hidden, *split.labelled)]
    images = read_images(release)
    image_ids = {picture.image_id for task, row in shown for picture in task.table.pictures(row)}
    header = yaml.safe_load((release / "README.md").read_text(encoding="utf-8").split("---\n")[1])
    terms = {name: value for name, value in header.items() if name.startswith("license")}
    if "license_link" in terms:
        terms["license_link"] = LICENSE_FILE
    environment = templates("visual_explica.evaluation")
    documents = {
        "README.md": environment.get_template("questions_card.md").render(
            front_matter=front_matter(manifest.name, terms, header["tags"], tables, header["language"][0]),
            manifest=manifest,
            splits=splits,
            pictures=len(image_ids),
            all_pictures=len(images),
            terms=_section(release, "Licenses"),
            citations=_section(release, "Cite"),
            canary=canary,
            cannot_hide=f"{CANNOT_HIDE} {_NO_CHAINS}" if answers.has_left_out_links else CANNOT_HIDE,
        ),
        "ATTRIBUTION.md": environment.get_template("questions_credits.md").render(
            credits=demanded_credits(images[image_id] for image_id in image_ids),
            texts=sorted({credit for _, row in shown if (credit := layout.text_credit(row))}),
        ),
        CROISSANT: with_other_data((release / CROISSANT).read_text(encoding="utf-8"), tables, hashes),
    }
    if "license_link" in terms:
        documents[LICENSE_FILE] = MIXED_LICENSES
    for name, text in documents.items():
        write_atomically(folder / name, text)
        hashes[name] = file_sha256(folder / name)
    listing = QuestionsListing(version=manifest.version, draft=manifest.draft, files=hashes)
    write_atomically(folder / QUESTIONS, listing.model_dump_json(indent=2) + "\n")

    hidden = sum(len(split.hidden) for split in splits.values())
    labelled = sum(len(split.labelled) for split in splits.values())
    return [
        f"{hidden:,} questions have no answer, and {labelled:,} have theirs. Keep {release} to score submissions.",
        *left_out,
        CANNOT_HIDE,
        *(
            []
            if manifest.creator
            else ["The card names nobody to send answers to. Set release.creator, and build again."]
        ),
    ]


def _question_rows(
    release: Path, answers: HiddenAnswers, task: Task, rows: Sequence[Row], *, is_labelled: bool
) -> Iterator[Row]:
    assert task.target
    for request in list_requests(release, task, rows, Wording(), direct=False):
        yield {
            "item_id": answers.public_id(task, request.row),
            "images": [{"bytes": path.read_bytes(), "path": None} for path in request.pictures],
            "question": request.prompt,
            "options": list(request.options),
            "answer": task.target(request.row) if is_labelled else None,
        }


def _write_table(folder: Path, table: Table, rows: Iterator[Row]) -> None:
    path = folder / f"{table.prefix}00000-of-00001.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    schema = table_schema(table, pa.string())
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _section(release: Path, title: str) -> str:
    """Returns a section of the release's card. Those on its terms and its sources say nothing of any item."""
    card = (release / "README.md").read_text(encoding="utf-8")
    return card.partition(f"\n## {title}\n")[2].partition("\n## ")[0].strip()


def demanded_credits(images: Iterable[Row]) -> list[Row]:
    """Returns only the credits that a license may demand, in an order of their own, and without the pictures' ids.

    A title may give a date or an event away, and the licenses of version 4.0 no longer ask for it.
    """
    demanded = [image for image in images if image["license"] not in _NEEDS_NO_CREDIT]
    credits = [image | {"title": None} if "/4.0" in (image["license_url"] or "") else image for image in demanded]
    # Frames of one video have one credit, and its link may name a time.
    frames = [image | {"source_url": _without_time(image["source_url"])} for image in credits if is_frame(image)]
    videos = {(frame["author"], frame["source_url"], frame["license"]): frame for frame in frames}
    credits = [*(image for image in credits if not is_frame(image)), *videos.values()]
    return sorted(credits, key=lambda image: (image["author"] or "", image["source_url"] or "", image["sha256"]))


def _without_time(url: str | None) -> str | None:
    return url and str(URL(url).with_fragment(None).without_query_params("t", "start"))
