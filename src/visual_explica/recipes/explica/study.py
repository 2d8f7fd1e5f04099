"""How people answer an explica release, and which of its pairs they cannot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from visual_explica.annotation.votes import LEAD
from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.workspace import Workspace
from visual_explica.evaluation.people import verified_column
from visual_explica.evaluation.reading import Vocabulary
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.tasks import Question, Task, View
from visual_explica.recipes.explica.pairs import Connective, Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog
from visual_explica.recipes.explica.picking.plan import Plan, partners
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus, Failure
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.tasks import TASKS
from visual_explica.release.tables import Row, Shown
from visual_explica.study.design import STANDS_FOR, Design, Example
from visual_explica.study.findings import Findings
from visual_explica.study.records import Disclosure
from visual_explica.study.study import Study

_SIDES = ("a", "b")
# A mean of this or less is nearer to "not at all" than to the middle of the scale.
_POOR_FIT = 2.0
_EXAMPLES = (
    ("A glass falls off the table.", "The glass breaks.", Connective.SO),
    ("Someone goes to bed.", "Someone has dinner.", Connective.AFTER),
)


def _ask_fit(row: Row, _direct: bool) -> Question:
    text = f"{row['sentence']}\n\nHow well does the picture show this, from 1 (not at all) to 5 (unmistakably)?"
    return Question(text, "", tuple("12345"))


FIT = Task(
    "fit",
    replace(ITEMS, pictures=lambda row: [Shown("", "", row["image_id"])]),
    View.SEPARATE,
    _ask_fit,
    lambda _options: Vocabulary("number", highest=5),
    target=None,
    measure=lambda _answers: Measures(),
    texts=("sentence",),
)


def _rows(task: Task, items: Sequence[Row]) -> list[Row]:
    """`fit` has one for each sentence."""
    if task is not FIT:
        return list(items)
    rows: dict[str, Row] = {}
    for item in items:
        for side in _SIDES:
            sentence = item[f"sentence_{side}"]
            new = {"key": digest(sentence)[:16], "sentence": sentence, "image_id": item[f"image_{side}_id"]}
            row = rows.setdefault(sentence, new | {STANDS_FOR: []})
            row[STANDS_FOR].append((item["key"], f"_{side}"))
    return list(rows.values())


def _disclosure(task: Task, row: Row) -> Disclosure:
    """A pair is known by its sentences and by its pictures, so that it stays the same when either changes."""
    if task is FIT:
        return Disclosure(texts=(row["sentence"],), tells=True, is_open_book=True)
    sentences, shown = sorted(row[f"sentence_{side}"] for side in _SIDES), task.table.pictures(row)
    subjects = (digest(sentences)[:16], digest(sorted(each.image_id for each in shown))[:16])
    view = digest([(each.image_id, each.is_gray) for each in shown])[:16]
    return Disclosure(subjects=subjects, view=view, texts=tuple(sentences), tells=bool(task.texts))


def _examples(task: Task) -> list[Example]:
    if task is FIT:
        return [Example({"sentence": _EXAMPLES[0][0]}, [_EXAMPLES[0][0]], "5")]
    return [
        Example(
            {"sentence_a": first, "sentence_b": second, "connective": connective.value}
            | {name: getattr(connective, name) for name in ("relation", "earlier")},
            [first, second],
            "9",
        )
        for first, second, connective in _EXAMPLES
    ]


# Rating an item shows its connective, so that comes after every question that has a right answer.
DESIGN = Design(
    [*sorted(TASKS, key=lambda task: (bool(task.texts), not task.target)), FIT], _disclosure, _examples, _rows
)


def list_pickers(log: PickLog, pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """The sentences of every pair that each person has been shown a sentence of, under any wording."""
    paired, seen = partners(pairs), defaultdict[str, set[str]](set)
    answers, rulings = log.as_now_worded()
    logged = (each for each in log.decisions if isinstance(each, PickAnswer))
    chosen = [(each.annotator, each.sentence) for each in (*logged, *answers)]
    for who, sentence in (
        *chosen,
        *((LEAD, each.sentence) for each in rulings if each.kind == "settle" and each.sentence),
    ):
        seen[who] |= {sentence, *paired.get(sentence, ())}
    return dict(seen)


def list_failures(findings: Findings, current: Mapping[str, str]) -> list[Failure]:
    """The worst first. `current` has the picture that each sentence has now, so a reopened pair is not listed.

    A pair fails a task if people got most of its questions wrong. One of two is not enough, since a pair's two
    orders may contradict each other.
    """
    reasons: dict[PairId, list[str]] = defaultdict(list)
    rights: dict[PairId, list[float]] = defaultdict(list)
    fits = {
        row["sentence"]: each.columns[row["key"]] for each in findings.tasks if each.task is FIT for row in each.rows
    }
    poor = {
        sentence: cells["mean_fit"]
        for sentence, cells in fits.items()
        if cells["votes_fit"] >= findings.config.raters and (cells["mean_fit"] or np.inf) <= _POOR_FIT
    }
    for each in (each for each in findings.tasks if each.task.target and each.task.view is not View.HIDDEN):
        name, by_pair = each.task.name, defaultdict(list)
        for row in (row for row in each.rows if each.task.in_headline(row)):
            by_pair[row["pair_id"]].append(each.columns[row["key"]])
        for pair_id, cells in by_pair.items():
            verdicts = [one[verified_column(each.task)] for one in cells]
            if 2 * verdicts.count(False) > len(verdicts) - sum(not one[f"votes_{name}"] for one in cells):
                right, votes = (sum(one[f"{kind}_{name}"] for one in cells) for kind in ("right_votes", "votes"))
                reasons[pair_id].append(f"{right} of {votes} answers to {name} were right")
                rights[pair_id].append(right / votes)
    failures = []
    for row in {row["pair_id"]: row for row in findings.rows.get(ITEMS.label, ())}.values():
        pictures = {row[f"sentence_{side}"]: row[f"image_{side}_id"] for side in _SIDES}
        unfit = [sentence for sentence in pictures if sentence in poor]
        said = [*reasons[row["pair_id"]], *(f"a picture's fit was rated {poor[each]:.1f} of 5" for each in unfit)]
        if said and pictures.items() <= current.items():
            share_right = float(np.mean(rights[row["pair_id"]] or [0.5]))
            failures.append(
                Failure(
                    pair_id=row["pair_id"],
                    pictures=pictures,
                    to_replace=unfit or list(pictures),
                    reasons=said,
                    share_right=share_right,
                )
            )
    return sorted(failures, key=lambda each: (each.share_right, -len(each.reasons), str(each.pair_id)))


def note_failures(status: ExplicaStatus, study: Study, plan: Plan) -> ExplicaStatus:
    current = {sentence: step.image_id for sentence, step in plan.settled().items()}
    return status.model_copy(update={"unanswerable": list_failures(study.latest_findings(), current)})


def open_study(workspace: Workspace, log: PickLog, pairs: Sequence[Pair], config: ExplicaConfig, cache: Cache) -> Study:
    return Study(workspace, DESIGN, config.study, list_pickers(log, pairs), {*log.banned(), *log.reports()}, cache)
