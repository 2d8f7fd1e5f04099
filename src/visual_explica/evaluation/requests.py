"""What is sent to a model: a task's questions, in the built-in wording or a user's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.tables import decode_text
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.tasks import Question, Task
from visual_explica.release.tables import Row

DEFAULT_WORDING = "default"

# Other braces, as in a JSON example, are plain text.
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Wording:
    name: str = DEFAULT_WORDING
    template: str = "{question}\n{instruction}"

    def check(self, task: Task) -> None:
        """Other columns could give the answer away."""
        known = ("question", "instruction", "options", *task.texts)
        for name in (name for name in _PLACEHOLDER.findall(self.template) if name not in known):
            usable = ", ".join(f"{{{each}}}" for each in known)
            raise InputError(f"The prompt {self.name} has {{{name}}}, and the task {task.name} fills in only {usable}.")

    def fill(self, question: Question, row: Row) -> str:
        if "{options}" in self.template and not question.options:
            raise InputError(f"The prompt {self.name} has {{options}}, and this task has none. Use {{instruction}}.")
        own = {"question": question.text, "instruction": question.instruction, "options": ", ".join(question.options)}
        return _PLACEHOLDER.sub(lambda found: str((row | own)[found[1]] or ""), self.template)


def read_wording(name: str) -> Wording:
    """From a text file. Its name holds a hash, so that an edit is not taken for the same prompt."""
    if name == DEFAULT_WORDING:
        return Wording()
    if not (path := Path(name)).is_file():
        raise InputError(f'{name}: there is no such file. --prompt takes a text file, or "{DEFAULT_WORDING}".')
    template = "\n".join(decode_text(path.read_bytes()).splitlines()).strip()
    if not template or "\0" in template:
        raise InputError(f"{name} is empty or not plain text. Write the prompt in it.")
    return Wording(f"{path.stem}-{digest(template)[:4]}", template)


@dataclass(frozen=True)
class Request:
    """`name` tells it from the task's others."""

    name: str
    row: Row
    prompt: str
    pictures: Sequence[Path]
    options: tuple[str, ...]
    temperature: float


def list_requests(release: Path, task: Task, rows: Sequence[Row], wording: Wording, *, direct: bool) -> list[Request]:
    """`direct` wants the answer at once, and once."""
    files, temperatures = PictureFiles(release).write(task, rows), (0.0,) if direct else task.temperatures
    return [
        Request(
            row["key"] if len(temperatures) == 1 else f"{row['key']}-{temperature}",
            row,
            wording.fill(question, row),
            files[row["key"]],
            question.options,
            temperature,
        )
        for row in rows
        for question in [task.ask(row, direct)]
        for temperature in temperatures
    ]
