"""What is sent to a model: a task's questions, in the built-in wording or a user's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.text_files import read_text
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.tasks import Question, Task
from visual_explica.release.tables import Row

DEFAULT_WORDING = "default"

# Only a word in braces is a placeholder. Other braces, as in a JSON example, are plain text.
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Wording:
    """A wording is a named template that turns a question into a prompt."""

    name: str = DEFAULT_WORDING
    template: str = "{question}\n{instruction}"

    def check(self, task: Task) -> None:
        """Raises InputError if the template has a placeholder that the task does not fill in.

        Only the columns that the task's question quotes are allowed, since others could give the answer away.
        """
        known = ("question", "instruction", "options", *task.texts)
        unknown = [name for name in _PLACEHOLDER.findall(self.template) if name not in known]
        if unknown:
            usable = ", ".join(f"{{{name}}}" for name in known)
            raise InputError(
                f"The prompt {self.name} has {{{unknown[0]}}}, and the task {task.name} fills in only {usable}."
            )

    def fill(self, question: Question, row: Row) -> str:
        """Returns the prompt for a row's question."""
        if "{options}" in self.template and not question.options:
            raise InputError(f"The prompt {self.name} has {{options}}, and this task has none. Use {{instruction}}.")
        values = row | {
            "question": question.text,
            "instruction": question.instruction,
            "options": ", ".join(question.options),
        }
        return _PLACEHOLDER.sub(lambda placeholder: str(values[placeholder[1]] or ""), self.template)


def read_wording(name: str) -> Wording:
    """Returns the built-in wording for "default", and otherwise the wording in the text file at `name`.

    A file's wording has a hash of the text in its name, so that an edited file is not taken for the same prompt.
    """
    if name == DEFAULT_WORDING:
        return Wording()
    path = Path(name)
    if not path.is_file():
        raise InputError(f'{name}: there is no such file. --prompt takes a text file, or "{DEFAULT_WORDING}".')
    lines = read_text(path).splitlines()
    template = "\n".join(lines).strip()
    if not template or "\0" in template:
        raise InputError(f"{name} is empty or not plain text. Write the prompt in it.")
    return Wording(f"{path.stem}-{digest(template)[:4]}", template)


@dataclass(frozen=True)
class Request:
    """A request is one row's question at one temperature. Its `name` is unique among the task's requests.

    It `is_repeat` if the same question is also asked at an earlier temperature.
    """

    name: str
    row: Row
    prompt: str
    pictures: Sequence[Path]
    options: tuple[str, ...]
    temperature: float
    is_repeat: bool = False

    @property
    def content(self) -> tuple[object, ...]:
        """Returns what is sent. Without their pictures, many rows have the same."""
        return (self.prompt, *self.pictures, self.temperature)


def list_requests(release: Path, task: Task, rows: Sequence[Row], wording: Wording, *, direct: bool) -> list[Request]:
    """Returns a request for each row at each of the task's temperatures, and writes their pictures to the cache.

    With `direct`, a question wants its answer at once, and is asked only at temperature 0.
    """
    pictures_by_key = PictureFiles(release).write(task, rows)
    temperatures = (0.0,) if direct else task.temperatures
    requests = []
    for row in rows:
        key = row["key"]
        question = task.ask(row, direct)
        for temperature in temperatures:
            request = Request(
                name=key if len(temperatures) == 1 else f"{key}-{temperature}",
                row=row,
                prompt=wording.fill(question, row),
                pictures=pictures_by_key[key],
                options=question.options,
                temperature=temperature,
                is_repeat=temperature != temperatures[0],
            )
            requests.append(request)
    return requests
