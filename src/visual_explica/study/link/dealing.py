"""Deals a rater their share: open questions that fit their minutes, with practice before and checks among them."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from random import Random

from visual_explica.core.settings import StudyConfig
from visual_explica.study.counting import Rater
from visual_explica.study.exposure import Exposure
from visual_explica.study.link.opening import Opening
from visual_explica.study.lists import stage
from visual_explica.study.practice import checks_needed
from visual_explica.study.records import LINK_LIST, Asked

_SECONDS_FOR_CONSENT = 30


def minutes_for(screens: int, config: StudyConfig) -> float:
    """Returns how long a share of that many questions, checks and practice questions takes."""
    return (_SECONDS_FOR_CONSENT + screens * config.seconds_per_question) / 60


def room_in_share(config: StudyConfig) -> int:
    """Returns how many questions and practice questions fit into `study.minutes`, beside their attention checks."""
    screens = max(0, int((60 * config.minutes - _SECONDS_FOR_CONSENT) / config.seconds_per_question))
    return max(1, screens - checks_needed(screens))


class Dealer:
    """Deals from the questions of one opening. `entries` are the log's, and `tasks` the names in their order."""

    def __init__(self, entries: Mapping[str, Asked], opening: Opening, tasks: Sequence[str]) -> None:
        self._positions = opening.positions
        self._room = room_in_share(opening.config)
        self._tasks = tasks
        self._questions: dict[str, list[Asked]] = defaultdict(list)
        self._extras: dict[tuple[str, str], list[Asked]] = defaultdict(list)
        for asked in entries.values():
            if asked.question_id in opening.positions:
                self._questions[asked.task].append(asked)
            elif asked.list_number == LINK_LIST:
                self._extras[asked.role, asked.task].append(asked)

    def deal(self, missing: Mapping[str, int], rater: Rater, chance: Random) -> list[Asked]:
        """Returns the rater's share, which is empty if nothing is left that they may answer.

        `missing` has the number of further answers that each question needs.
        """
        questions = self._choose(missing, rater, chance)
        chance.shuffle(questions)
        questions.sort(key=lambda asked: (stage(asked), self._tasks.index(asked.task)))
        checks = self._place_checks(questions, chance)
        share = []
        for task, its_questions in groupby(questions, key=lambda asked: asked.task):
            share += self._extras["practice", task]
            for asked in its_questions:
                share += [*checks[asked.question_id], asked]
        return share

    def forecast(self, missing: Mapping[str, int]) -> list[int]:
        """Returns the length of each further share that it takes to get the missing answers, if everyone finishes."""
        left = dict(missing)
        lengths: list[int] = []
        while share := self.deal(left, Rater("", set()), Random(len(lengths))):
            lengths.append(len(share))
            for asked in share:
                if asked.role == "question":
                    left[asked.question_id] -= 1
        return lengths

    def _choose(self, missing: Mapping[str, int], rater: Rater, chance: Random) -> list[Asked]:
        """Fills the share task by task, since each further task costs its practice."""
        needs = {task: sum(missing[asked.question_id] for asked in its) for task, its in self._questions.items()}
        tasks = sorted(filter(needs.get, needs), key=lambda task: (stage(self._questions[task][0]), -needs[task]))
        shown = Exposure()
        chosen: list[Asked] = []
        room = self._room
        for task in tasks:
            practice = len(self._extras["practice", task])
            wanted = max(room - practice, 0 if chosen else 1)
            taken = list(islice(self._in_turn(task, missing, rater, shown, chance), wanted))
            if taken:
                chosen += taken
                room -= practice + len(taken)
        return chosen

    def _in_turn(
        self, task: str, missing: Mapping[str, int], rater: Rater, shown: Exposure, chance: Random
    ) -> Iterator[Asked]:
        """Yields the task's questions that the rater may get, the neediest first, and adds each to what is `shown`.

        The right answer's positions take turns, each as often as it occurs among the missing answers.
        """
        by_position = defaultdict(list)
        for asked in self._questions[task]:
            if missing[asked.question_id]:
                by_position[self._positions[asked.question_id]].append(asked)
        turns = []
        for position, questions in by_position.items():
            questions.sort(key=lambda asked: missing[asked.question_id] + chance.random())
            step = 1 / sum(missing[asked.question_id] for asked in questions)
            turns.append((step / 2, chance.random(), step, position))
        heapq.heapify(turns)
        while turns:
            turn, tie_break, step, position = heapq.heappop(turns)
            questions = by_position[position]
            while questions:
                asked = questions.pop()
                if rater.may_answer(asked) and not shown.spoils(asked):
                    shown.add(asked)
                    heapq.heappush(turns, (turn + step, tie_break, step, position))
                    yield asked
                    break

    def _place_checks(self, questions: Sequence[Asked], chance: Random) -> dict[str, list[Asked]]:
        """Returns the checks that come before each question, by its id. Each check has an equal stretch to lie in."""
        before = defaultdict(list)
        count = checks_needed(len(questions)) if questions else 0
        first = chance.randrange(1000)
        for number in range(count):
            asked = questions[int((number + chance.random()) * len(questions) / count)]
            checks = self._extras["check", asked.task]
            before[asked.question_id].append(checks[(first + number) % len(checks)])
        return before
