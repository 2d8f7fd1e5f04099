"""Finds the questions that a study wants answered, and the entries that its log lacks for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from visual_explica.annotation.label_studio.forms import SCREENS
from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.core.text_files import read_text
from visual_explica.evaluation.items import PictureFiles, first_items
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.design import Design, question_id
from visual_explica.study.entries import CONSENT_ID, consent, screen_of
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.practice import practice_and_checks
from visual_explica.study.records import Asked

Wanted = Mapping[str, tuple[Task, Row]]
"""The task and the row of each question that is to be answered, by the question's id."""


def wanted_questions(
    design: Design,
    config: StudyConfig,
    *,
    rows: Mapping[str, Sequence[Row]],
    release: ReleaseConfig,
    banned: Collection[str],
    logged: Collection[Asked],
) -> Wanted:
    """Returns the chosen tasks' questions about a release, except those that would show a `banned` picture.

    `rows` are the release's, by their table's label. Under `study.limit`, the items of `logged` questions stay chosen.
    """
    wanted = {}
    for task in design.chosen(config, rows):
        asked_keys = {asked.key for asked in logged if asked.task == task.name and asked.role == "question"}
        items = first_items(task, rows[task.table.label], config.limit, keep=asked_keys)
        for row in design.rows(task, items):
            if not any(image_id in banned for image_id in _image_ids(task, row)):
                wanted[question_id(task, row, release)] = (task, row)
    return wanted


def new_entries(
    wanted: Wanted, logged: Mapping[str, Asked], *, consent_text: str, design: Design, pictures: ShownPictures
) -> list[Asked]:
    """Returns what the log lacks: the consent form, each wanted task's practice and checks, and the wanted questions.

    The questions have no pictures so far.
    """
    entries = []
    if CONSENT_ID not in logged or logged[CONSENT_ID].text != consent_text:
        entries.append(consent(consent_text))
    for task in dict.fromkeys(task for task, _ in wanted.values()):
        for asked in practice_and_checks(task, design.examples(task), pictures):
            before = logged.get(asked.question_id)
            if before is None:
                entries.append(asked)
            elif before.pictures != asked.pictures and before.expected == asked.expected:
                # Its cards are drawn in another way now. The answers that it has had still count as they did.
                entries.append(before.model_copy(update={"pictures": asked.pictures}))
    for wanted_id, (task, row) in wanted.items():
        if wanted_id not in logged:
            fields = {
                "question_id": wanted_id,
                "key": row["key"],
                "image_ids": _image_ids(task, row),
                "disclosure": design.disclosure(task, row),
            }
            entries.append(Asked.model_validate(screen_of(task, row) | fields))
    return entries


def read_or_create_consent(path: Path) -> str:
    """Returns the consent text at `path`. If there is no such file, the default text is written there first."""
    if not path.exists():
        write_atomically(path, (files(SCREENS) / "consent.txt").read_bytes())
    lines = read_text(path).splitlines()
    text = "\n".join(lines).strip()
    if not text:
        raise InputError(f"{path} is empty. Write the consent text, or delete it for the default.")
    return text


def copy_pictures(
    release: Path, wanted: Wanted, entries: Iterable[Asked], pictures: ShownPictures
) -> dict[str, tuple[str, ...]]:
    """Copies the pictures that wanted questions lack from the release into `pictures`.

    Returns the hashes of those questions' pictures, by the question's id.
    """
    lacking: dict[Task, dict[str, Row]] = defaultdict(dict)
    for asked in entries:
        if asked.question_id not in wanted:
            continue
        is_new = asked.at is None
        if is_new or not all(pictures.has(name) for name in asked.pictures):
            task, row = wanted[asked.question_id]
            lacking[task][asked.question_id] = row

    hashes = {}
    for task, rows in lacking.items():
        paths_by_key = PictureFiles(release).write(task, list(rows.values()))
        for lacking_id, row in rows.items():
            hashes[lacking_id] = tuple(pictures.add(path.read_bytes()) for path in paths_by_key[row["key"]])
    return hashes


def _image_ids(task: Task, row: Row) -> list[str]:
    return [picture.image_id for picture in task.table.pictures(row)]
