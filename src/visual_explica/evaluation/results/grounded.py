"""Scores a model again on the pairs whose pictures it can match to their sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.results.tables import ResultRow
from visual_explica.evaluation.scoring import score_parsed_replies
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row


class Grounding:
    """Knows which pairs each model grounds: those that it got right in every order that the release has."""

    def __init__(self, task: Task, rows: Sequence[Row], runs: Sequence[ScoredRun]) -> None:
        self._task = task
        self._runs = [run for run in runs if run.scores.kind == "model" and run.run]
        self._keys_by_pair: Mapping[object, set[str]] = defaultdict(set)
        for row in rows:
            self._keys_by_pair[row[task.table.unit]].add(row["key"])

    def results(self, task: Task, rows: Sequence[Row], runs: Sequence[ScoredRun]) -> list[ResultRow]:
        """Returns each run's scores on the pairs that its model grounds, and gives the run `accuracy_grounded`."""
        group = task.table.unit
        results = []
        for scored in runs:
            pairs = self._pairs(scored)
            replies = [parsed for parsed in scored.parsed_replies if parsed.row[group] in pairs]
            if not replies:
                continue
            scores = score_parsed_replies(
                task, scored.scores.model, [row for row in rows if row[group] in pairs], replies
            )
            results.append(ResultRow(scored.scores, scores))
            if "accuracy" in scores.figures:
                scored.scores.figures["accuracy_grounded"] = scores.figures["accuracy"]
        return results

    def _pairs(self, scored: ScoredRun) -> set[object]:
        own = [run for run in self._runs if run.scores.model == scored.scores.model]
        own = own or [run for run in self._runs if _is_same_model(run, scored)]
        if not own:
            return set()
        replies = max(own, key=lambda run: run.scores.items).parsed_replies
        right = {parsed.row["key"] for parsed in replies if self._task.is_right(parsed.row, parsed.answer)}
        return {pair for pair, keys in self._keys_by_pair.items() if keys <= right}


def _is_same_model(one: ScoredRun, other: ScoredRun) -> bool:
    """Answers from tables share a source if they share a folder, so only their names can match them."""
    return bool(one.run and other.run and one.run.base_model and one.run.source == other.run.source)
