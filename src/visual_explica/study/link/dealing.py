"""Deals a rater their share: open questions that fit their minutes, with practice before and checks among them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from random import Random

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


class _Pile:
    """Holds questions that lack answers, the neediest on top. `missing` is how many answers they lack in all."""

    def __init__(self, chance: Random) -> None:
        self.missing = 0
        self._chance = chance
        self._heap: list[tuple[int, float, str, Asked]] = []
        self._aside: list[tuple[Asked, int]] = []

    def put(self, asked: Asked, missing: int) -> None:
        if missing:
            heapq.heappush(self._heap, (-missing, self._chance.random(), asked.question_id, asked))
            self.missing += missing

    def draw(self, fits: Callable[[Asked], bool]) -> Asked | None:
        """Returns the topmost question that fits, which then lacks one answer less."""
        while self._heap:
            negated, _, _, asked = heapq.heappop(self._heap)
            missing = -negated
            self.missing -= missing
            if fits(asked):
                self._aside.append((asked, missing - 1))
                return asked
            self._aside.append((asked, missing))
        return None

    def gather(self) -> None:
        """Puts back the questions that were drawn or passed over, for the next share."""
        while self._aside:
            self.put(*self._aside.pop())


class Dealer:
    """Deals from the questions of one opening. `entries` are the log's, and `tasks` are in the order of asking."""

    def __init__(self, entries: Mapping[str, Asked], opening: Opening, tasks: Sequence[Task]) -> None:
        self._positions = opening.positions
        self._room = room_in_share(opening.config)
        self._tasks = [task.name for task in tasks]
        self._questions: dict[str, list[Asked]] = defaultdict(list)
        self._extras: dict[tuple[str, str], list[Asked]] = defaultdict(list)
        for asked in entries.values():
            if asked.question_id in opening.positions:
                self._questions[asked.task].append(asked)
            elif asked.role != "question" and not asked.list_number:
                self._extras[asked.role, asked.task].append(asked)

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
            share += self._extras["practice", task]
            for asked in its_questions:
                share += [*checks[asked.question_id], asked]
        return share

    def _choose(self, piles: Mapping[str, Sequence[_Pile]], rater: Rater, chance: Random) -> list[Asked]:
        """Fills the share task by task, since each further task costs its practice. Its answers leave the piles."""
        needs = {task: sum(pile.missing for pile in its_piles) for task, its_piles in piles.items()}
        tasks = sorted(filter(needs.get, needs), key=lambda task: (_stage(self._questions[task][0]), -needs[task]))
        shown = Exposure()
        chosen: list[Asked] = []
        room = self._room
        for task in tasks:
            practice = len(self._extras["practice", task])
            wanted = max(room - practice, 0 if chosen else 1)
            taken = list(islice(_in_turn(piles[task], rater, shown, chance), wanted))
            for pile in piles[task]:
                pile.gather()
            if taken:
                chosen += taken
                room -= practice + len(taken)
        return chosen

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


def _in_turn(piles: Sequence[_Pile], rater: Rater, shown: Exposure, chance: Random) -> Iterator[Asked]:
    """Yields questions that the rater may get, and adds each to what is `shown`.

    The piles take turns, each in proportion to the answers that it lacks.
    """
    steps = {number: 1 / pile.missing for number, pile in enumerate(piles) if pile.missing}
    turns = sorted((step / 2, chance.random(), number) for number, step in steps.items())
    while turns:
        turn, tie_break, number = heapq.heappop(turns)
        asked = piles[number].draw(lambda asked: rater.may_answer(asked) and not shown.spoils(asked))
        if asked:
            shown.add(asked)
            heapq.heappush(turns, (turn + steps[number], tie_break, number))
            yield asked


def _stage(asked: Asked) -> tuple[bool, bool]:
    """Returns a sort key by which questions that tell a text follow those that do not, and open-book ones come last."""
    return asked.disclosure.is_open_book, asked.disclosure.tells
