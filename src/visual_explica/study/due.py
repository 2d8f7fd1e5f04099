"""Works out what is to be on each list now, and how many more answers each entry needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from visual_explica.study.records import LINK_LIST, Asked

# The consent form, the practice and the checks are for everyone who comes, so they ask for this many answers.
EVERYONE = 1000


@dataclass(frozen=True)
class Due:
    """Is an entry that is to be on a list. `missing` is how many more answers it needs: 0 closes it."""

    asked: Asked
    missing: int


def due_by_list(entries: Iterable[Asked], missing: Mapping[str, int]) -> dict[int, list[Due]]:
    """Returns what is to be on each list, by its number. Of two entries with one id, the later is used.

    `missing` has the number of answers that each wanted question lacks, by its id. Other questions are left off.
    A list's consent form and checks are open for as long as any of its questions is, and a task's practice for as long
    as any of that task's questions on the list is.
    """
    current = {asked.question_id: asked for asked in entries if asked.list_number != LINK_LIST}
    open_tasks: dict[int, set[str]] = defaultdict(set)
    for asked in current.values():
        if missing.get(asked.question_id):
            open_tasks[asked.list_number].add(asked.task)

    lists = defaultdict(list)
    for asked in current.values():
        if asked.role != "question":
            tasks = open_tasks[asked.list_number]
            is_open = asked.task in tasks if asked.role == "practice" else bool(tasks)
            lists[asked.list_number].append(Due(asked, EVERYONE if is_open else 0))
        elif asked.question_id in missing:
            lists[asked.list_number].append(Due(asked, missing[asked.question_id]))
    return dict(sorted(lists.items()))
