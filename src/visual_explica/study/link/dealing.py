"""Deals a rater their share: open questions that fit their minutes, with practice before and checks among them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from random import Random
from typing import NamedTuple

from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.tasks import Task
from visual_explica.study.counting import Rater
from visual_explica.study.exposure import Exposure
from visual_explica.study.link.opening import Opening
from visual_explica.study.practice import checks_needed
from visual_explica.study.records import Asked

_SECONDS_FOR_CONSENT = 30


def minutes_for(screens: int, config: StudyConfig) -> float:
    """Returns how long a share of that many questions, checks and practice questions takes."""
    return (_SECONDS_FOR_CONSENT + screens * config.seconds_per_question) / 60


def room_in_share(config: StudyConfig) -> int:
    """Returns how many questions and practice questions fit into `study.minutes`, beside their attention checks."""
    screens = max(0, int((60 * config.minutes - _SECONDS_FOR_CONSENT) / config.seconds_per_question))
    return max(1, screens - checks_needed(screens))


class _Entry(NamedTuple):
    """A question in a pile. Entries sort by their fields, so the one that lacks most answers comes first."""

    minus_missing: int
    tie_break: float
    question_id: str
    asked: Asked


class _Turn(NamedTuple):
    """When a pile is next drawn from. The earliest `time` comes first."""

    time: float
    tie_break: float
    pile_number: int


class _Pile:
    """Holds questions that lack answers, the neediest on top. `missing` is how many answers they lack in all."""

    def __init__(self, chance: Random) -> None:
        self.missing = 0
        self._chance = chance
        self._heap: list[_Entry] = []
        self._set_aside: list[tuple[Asked, int]] = []

    def put(self, asked: Asked, missing: int) -> None:
        if missing:
            heapq.heappush(self._heap, _Entry(-missing, self._chance.random(), asked.question_id, asked))
            self.missing += missing

    def draw(self, fits: Callable[[Asked], bool]) -> Asked | None:
        """Returns the topmost question that fits, which then lacks one answer less.

        It and those above it are set aside, so that no share has a question twice.
        """
        while self._heap:
            entry = heapq.heappop(self._heap)
            missing = -entry.minus_missing
            self.missing -= missing
            if fits(entry.asked):
                self._set_aside.append((entry.asked, missing - 1))
                return entry.asked
            self._set_aside.append((entry.asked, missing))
        return None

    def put_back(self) -> None:
        """Puts back the questions that were set aside, for the next share."""
        while self._set_aside:
            asked, missing = self._set_aside.pop()
            self.put(asked, missing)


class Dealer:
    """Deals from the questions of one opening. `entries` are the log's, and `tasks` are in the order of asking."""

    def __init__(self, entries: Mapping[str, Asked], opening: Opening, tasks: Sequence[Task]) -> None:
        self._positions = opening.positions
        self._room = room_in_share(opening.config)
        self._tasks = [task.name for task in tasks]
        self._questions: dict[str, list[Asked]] = defaultdict(list)
        self._practice: dict[str, list[Asked]] = defaultdict(list)
        self._checks: dict[str, list[Asked]] = defaultdict(list)
        for asked in entries.values():
            if asked.question_id in opening.positions:
                self._questions[asked.task].append(asked)
            elif asked.list_number:  # It was part of a study in Label Studio.
                continue
            elif asked.role == "practice":
                self._practice[asked.task].append(asked)
            elif asked.role == "check":
                self._checks[asked.task].append(asked)

    def deal(self, missing: Mapping[str, int], rater: Rater, chance: Random) -> list[Asked]:
        """Returns the rater's share, which is empty if nothing is left that they may answer.

        `missing` has the number of further answers that each question needs.
        """
        return self._share(self._piles(missing, chance), rater, chance)

    def forecast(self, missing: Mapping[str, int]) -> list[int]:
        """Returns the length of each further share that it takes to get the missing answers, if everyone finishes."""
        chance = Random(0)
        piles = self._piles(missing, chance)
        lengths: list[int] = []
        while share := self._share(piles, Rater("", set()), chance):
            lengths.append(len(share))
        return lengths

    def _piles(self, missing: Mapping[str, int], chance: Random) -> dict[str, list[_Pile]]:
        """Returns the questions that lack answers, by task, in a pile for each position of the right answer."""
        piles = {}
        for task, questions in self._questions.items():
            by_position: dict[str, _Pile] = defaultdict(lambda: _Pile(chance))
            for asked in questions:
                by_position[self._positions[asked.question_id]].put(asked, missing[asked.question_id])
            piles[task] = list(by_position.values())
        return piles

    def _share(self, piles: Mapping[str, Sequence[_Pile]], rater: Rater, chance: Random) -> list[Asked]:
        questions = self._choose(piles, rater, chance)
        chance.shuffle(questions)
        questions.sort(key=lambda asked: (_stage(asked), self._tasks.index(asked.task)))
        checks = self._place_checks(questions, chance)
        share = []
        for task, its_questions in groupby(questions, key=lambda asked: asked.task):
            share += self._practice[task]
            for asked in its_questions:
                share += checks[asked.question_id]
                share.append(asked)
        return share

    def _choose(self, piles: Mapping[str, Sequence[_Pile]], rater: Rater, chance: Random) -> list[Asked]:
        """Fills the share task by task, since each further task costs its practice. Its answers leave the piles."""
        shown = Exposure()
        chosen: list[Asked] = []
        room = self._room
        for task in self._tasks_in_need(piles):
            practice = len(self._practice[task])
            # However short a share is, it has one question.
            least = 0 if chosen else 1
            wanted = max(room - practice, least)
            taken = list(islice(_draw_in_turn(piles[task], rater, shown, chance), wanted))
            for pile in piles[task]:
                pile.put_back()
            if taken:
                chosen += taken
                room -= practice + len(taken)
        return chosen

    def _tasks_in_need(self, piles: Mapping[str, Sequence[_Pile]]) -> list[str]:
        """Returns the tasks that lack answers: by their stage, and then those that lack most first."""
        missing = {task: sum(pile.missing for pile in its_piles) for task, its_piles in piles.items()}
        in_need = [task for task, count in missing.items() if count]

        def urgency(task: str) -> tuple[tuple[bool, bool], int]:
            any_question = self._questions[task][0]
            return _stage(any_question), -missing[task]

        return sorted(in_need, key=urgency)

    def _place_checks(self, questions: Sequence[Asked], chance: Random) -> dict[str, list[Asked]]:
        """Returns the checks that come before each question, by its id. Each check has an equal stretch to lie in."""
        before = defaultdict(list)
        count = checks_needed(len(questions)) if questions else 0
        first_check = chance.randrange(1000)
        for number in range(count):
            place = int((number + chance.random()) * len(questions) / count)
            asked = questions[place]
            checks = self._checks[asked.task]
            before[asked.question_id].append(checks[(first_check + number) % len(checks)])
        return before


def _draw_in_turn(piles: Sequence[_Pile], rater: Rater, shown: Exposure, chance: Random) -> Iterator[Asked]:
    """Yields questions that the rater may get, and adds each to what is `shown`.

    The piles take turns. One that lacks twice as many answers waits half as long between its turns.
    """

    def fits(asked: Asked) -> bool:
        return rater.may_answer(asked) and not shown.spoils(asked)

    waits = {number: 1 / pile.missing for number, pile in enumerate(piles) if pile.missing}
    turns = [_Turn(wait / 2, chance.random(), number) for number, wait in waits.items()]
    heapq.heapify(turns)
    while turns:
        turn = heapq.heappop(turns)
        asked = piles[turn.pile_number].draw(fits)
        if asked:
            shown.add(asked)
            heapq.heappush(turns, turn._replace(time=turn.time + waits[turn.pile_number]))
            yield asked


def _stage(asked: Asked) -> tuple[bool, bool]:
    """Returns a sort key by which questions that tell a text follow those that do not, and open-book ones come last."""
    return asked.disclosure.is_open_book, asked.disclosure.tells
