"""Deals questions out to lists, so that nothing on a list spoils what comes later on it. Each person takes one list."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from math import ceil

from visual_explica.core.files import digest
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.design import Design, Example
from visual_explica.study.exposure import Exposure
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import AGREE, CONSENT, DECLINE, Asked

# With four checks, one who guesses among three answers passes one time in nine, and one slip is forgiven.
_MIN_CHECKS, _MAX_CHECKS, _QUESTIONS_PER_CHECK = 4, 12, 25
_HINTS = {"order": "the numbers, oldest first, as in 2413", "year": "a year, as in 1938 or 300 BC"}


def screen_of(task: Task, row: Row) -> dict[str, object]:
    """The question as a model gets it, without the line on how to write a reply."""
    question = task.ask(row, False)
    hint = _HINTS.get(task.vocabulary(question.options).kind, "")
    return {"task": task.name, "text": question.text, "options": () if hint else question.options, "hint": hint}


def deal(new: Sequence[Asked], dealt: Sequence[Asked]) -> list[Asked]:
    """Gives each of the `new` its list. They are in the order of their tasks, and follow those that are `dealt`.

    The views of a subject go to different lists, the shortest first. So every list has each label and condition about
    as often, as in a Latin square, and there are no more lists than one subject has views.
    """
    lists, lengths = defaultdict[int, Exposure](Exposure), Counter[int]()
    for asked in dealt:
        lists[asked.list_number].add(asked)
        lengths[asked.list_number] += 1
    by_subject = defaultdict(list)
    for asked in new:
        by_subject[asked.disclosure.subjects[:1] or asked.question_id].append(asked)

    def place(asked: Asked) -> Asked:
        fitting = [number for number, seen in lists.items() if not seen.spoils(asked)]
        number = min(
            fitting,
            key=lambda each: (not lists[each].has_shown(asked), lengths[each], digest(asked.question_id, each)),
            default=max(lists, default=0) + 1,
        )
        lists[number].add(asked)
        lengths[number] += 1
        return asked.model_copy(update={"list_number": number})

    # The subjects with the most views open the lists. Whatever tells a text comes after all that does not.
    subjects = sorted(
        by_subject.values(), key=lambda each: (-len({a.disclosure.view for a in each}), each[0].question_id)
    )
    stages = sorted({_stage(asked) for asked in new})
    placed = [place(asked) for stage in stages for each in subjects for asked in each if _stage(asked) == stage]
    tasks = list(dict.fromkeys(asked.task for asked in new))
    return sorted(placed, key=lambda asked: (_stage(asked), tasks.index(asked.task), asked.question_id))


def _stage(asked: Asked) -> tuple[bool, bool]:
    return asked.disclosure.is_open_book, asked.disclosure.tells


def consent(number: int, text: str) -> Asked:
    fields = {"role": "consent", "list_number": number, "text": text, "options": (AGREE, DECLINE)}
    return Asked.model_validate(fields | {"question_id": f"{CONSENT}-{number}"})


def with_practice_and_checks(
    questions: Sequence[Asked], practised: Collection[str], design: Design, pictures: ShownPictures
) -> Iterator[Asked]:
    """`questions` are new on one list, whose people have `practised` some tasks already."""
    tasks, number = {task.name: task for task in design.tasks}, questions[0].list_number

    def made_up(task: Task, example: Example, cards: Sequence[str], salt: object, **fields: object) -> Asked:
        name = digest(number, task.name, salt)[:20]
        row = example.row | {"item_id": name}
        own = {"question_id": name, "list_number": number, "pictures": pictures.add_cards(cards, task.view)}
        return Asked.model_validate(screen_of(task, row) | own | fields)

    def answer(task: Task, example: Example) -> str:
        return task.target(example.row) if task.target else example.answer or ""

    for task in (tasks[name] for name in dict.fromkeys(each.task for each in questions) if name not in practised):
        for at, example in enumerate(design.examples(task)):
            yield made_up(task, example, example.cards, at, role="practice", expected=answer(task, example))

    count = min(_MAX_CHECKS, max(ceil(len(questions) / _QUESTIONS_PER_CHECK), 1 if practised else _MIN_CHECKS))
    # They lie unevenly, so that nobody can count their way to the next.
    places = [int((at + int(digest(number, at)[:2], 16) / 256) * len(questions) / count) for at in range(count)]
    for place, question in enumerate(questions):
        for at in (at for at, each in enumerate(places) if each == place):
            task = tasks[question.task]
            example = (examples := design.examples(task))[at // 2 % len(examples)]
            expected = CANNOT_TELL if at % 2 else answer(task, example)
            cards = [f"Attention check.\nAnswer:\n{expected}"] * len(example.cards)
            yield made_up(task, example, cards, (question.question_id, at), role="check", expected=expected)
        yield question
