"""How people answer an explica release, and which of its pairs they cannot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from visual_explica.annotation.votes import LEAD
from visual_explica.core.files import digest
from visual_explica.core.resampling import MIN_GROUPS
from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.people import verified_column
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.tasks import Question, Task, View
from visual_explica.recipes.explica.pairs import Connective, Pair, PairId, sentence_of
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog
from visual_explica.recipes.explica.picking.plan import Plan, partners
from visual_explica.recipes.explica.status import ExplicaStatus, Failure
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.tasks import TASKS
from visual_explica.release.tables import SEQUENCE, Row, Shown
from visual_explica.study.design import STANDS_FOR, Design, Example
from visual_explica.study.findings import Findings
from visual_explica.study.records import Disclosure
from visual_explica.study.study import Study, StudyRules

_SIDES = ("a", "b")
_LINKS = "shared with other pairs"
# A mean of this or less is nearer to "not at all" than to the middle of the scale.
_POOR_FIT = 2.0
_EXAMPLES = (
    ("A glass falls off the table.", "The glass breaks.", Connective.SO),
    ("Someone goes to bed.", "Someone has dinner.", Connective.AFTER),
)
_EXPLANATIONS = {
    Connective.SO: "The glass falls first, and the fall is what makes it break.",
    Connective.AFTER: "People have dinner first, and go to bed after it. But the dinner does not make them go to bed.",
}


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
    """Returns the rows that a task asks about. `fit` has one for each sentence, and the others one for each item."""
    if task is not FIT:
        return _with_links(items)
    rows: dict[tuple[str, str], Row] = {}
    pictures_of = defaultdict(set)
    for item in items:
        for side in _SIDES:
            sentence, image_id = item[f"sentence_{side}"], item[f"image_{side}_id"]
            row = rows.setdefault((sentence, image_id), {"sentence": sentence, "image_id": image_id, STANDS_FOR: []})
            row[STANDS_FOR].append((item["key"], f"_{side}"))
            pictures_of[sentence].add(image_id)
    for (sentence, image_id), row in rows.items():
        row["key"] = (digest(sentence) if len(pictures_of[sentence]) == 1 else digest(sentence, image_id))[:16]
    return list(rows.values())


def _with_links(items: Sequence[Row]) -> list[Row]:
    """Gives each row what it shares with other pairs, of which a rater is then shown only one.

    That is its group. With too few groups to fill a share, as in a single video, it is only its two pictures.
    """
    groups = ITEMS.groups(items)
    if len(set(groups)) >= MIN_GROUPS:
        return [row | {_LINKS: (f"group {group}",)} for row, group in zip(items, groups, strict=True)]
    return [row | {_LINKS: (row["image_a_id"][:16], row["image_b_id"][:16])} for row in items]


def _disclosure(task: Task, row: Row) -> Disclosure:
    """Returns what a question shows a rater.

    A pair is known both by its sentences and by its pictures, so that it is recognised when either changes.
    """
    if task is FIT:
        return Disclosure(texts=(row["sentence"],), tells=True, is_open_book=True)
    sentences = sorted(row[f"sentence_{side}"] for side in _SIDES)
    shown = task.table.pictures(row)
    by_words = digest(sentences, row[SEQUENCE]) if row.get(SEQUENCE) else digest(sentences)
    subjects = (by_words[:16], digest(sorted(picture.image_id for picture in shown))[:16])
    view = digest([(picture.image_id, picture.is_gray) for picture in shown])[:16]
    return Disclosure(
        subjects=(*subjects, *row.get(_LINKS, ())), view=view, texts=tuple(sentences), tells=bool(task.texts)
    )


def _examples(task: Task) -> list[Example]:
    """Returns the task's practice questions."""
    if task is FIT:
        sentence = _EXAMPLES[0][0]
        return [Example({"sentence": sentence}, [sentence], "5", "The picture shows just what the sentence says.")]
    examples = []
    for first, second, connective in _EXAMPLES:
        row = {
            "sentence_a": first,
            "sentence_b": second,
            "connective": connective.value,
            "relation": connective.relation,
            "earlier": connective.earlier,
        }
        examples.append(Example(row, [first, second], "9", _EXPLANATIONS[connective]))
    return examples


# Rating an item shows its connective, so that comes after every question that has a right answer.
DESIGN = Design(
    [*sorted(TASKS, key=lambda task: (bool(task.texts), not task.target)), FIT],
    _disclosure,
    _examples,
    _rows,
    position=lambda _task, row: row.get("earlier", ""),
)


def study_rules(log: PickLog, pairs: Sequence[Pair], config: StudyConfig) -> StudyRules:
    """Returns the rules of a workspace's study. Reported pictures are withheld, as banned ones are."""
    return StudyRules(DESIGN, config, pickers=list_pickers(log, pairs), banned=log.withheld())


def list_pickers(log: PickLog, pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """Returns, for each person, the sentences that they have picked for under any wording, and those ones' partners."""
    reworded_answers, rulings = log.as_now_worded()
    logged_answers = [decision for decision in log.decisions if isinstance(decision, PickAnswer)]
    picked_for = [(answer.annotator, answer.sentence) for answer in (*logged_answers, *reworded_answers)]
    looked_at = [ruling for ruling in rulings if ruling.kind in ("settle", "keep")]
    picked_for += [(LEAD, ruling.sentence) for ruling in looked_at if ruling.sentence]

    paired = partners(pairs)
    seen = defaultdict[str, set[str]](set)
    for person, sentence in picked_for:
        seen[person].update(map(sentence_of, (sentence, *paired.get(sentence, ()))))
    return dict(seen)


def note_failures(status: ExplicaStatus, study: Study, *, plan: Plan) -> ExplicaStatus:
    """Returns the status with the pairs that people cannot answer."""
    return status.model_copy(update={"unanswerable": list_failures(study.latest_findings(), plan)})


def list_failures(findings: Findings, plan: Plan) -> list[Failure]:
    """Returns the pairs that people cannot answer, the worst first.

    A pair whose pictures are no longer those of the `plan` is not listed.
    """
    reasons: dict[PairId, list[str]] = defaultdict(list)
    shares_right: dict[PairId, list[float]] = defaultdict(list)
    for pair_id, task_name, right, votes in _failed_tasks(findings):
        reasons[pair_id].append(f"{right} of {votes} answers to {task_name} were right")
        shares_right[pair_id].append(right / votes)
    poor_fits = _poor_fits(findings)

    events = {(sentence_of(event), step.image_id): event for event, step in plan.settled().items()}
    failures = []
    row_of_pair = {row["pair_id"]: row for row in findings.rows.get(ITEMS.label, ())}
    for pair_id, row in row_of_pair.items():
        shown = [(row[f"sentence_{side}"], row[f"image_{side}_id"]) for side in _SIDES]
        if not all(each in events for each in shown):
            continue
        pictures = {events[each]: each[1] for each in shown}
        unfit = [events[each] for each in shown if each in poor_fits]
        ratings = [poor_fits[each] for each in shown if each in poor_fits]
        reasons[pair_id] += [f"a picture's fit was rated {rating:.1f} of 5" for rating in ratings]
        if reasons[pair_id]:
            failure = Failure(
                pair_id=pair_id,
                pictures=pictures,
                to_replace=unfit or list(pictures),
                reasons=reasons[pair_id],
                share_right=float(np.mean(shares_right[pair_id] or [0.5])),
            )
            failures.append(failure)
    return sorted(failures, key=lambda failure: (failure.share_right, -len(failure.reasons), str(failure.pair_id)))


def _failed_tasks(findings: Findings) -> Iterator[tuple[PairId, str, int, int]]:
    """Yields each pair and a task that it failed, with the numbers of right answers and of all answers.

    A pair fails a task if people got most of its answered questions wrong. One of two is not enough, since a pair's
    two orders may contradict each other.
    """
    for task_votes in findings.tasks:
        task = task_votes.task
        if not task.target or task.view is View.HIDDEN:
            continue
        questions_by_pair = defaultdict(list)
        for row in filter(task.in_headline, task_votes.rows):
            questions_by_pair[row["pair_id"]].append(task_votes.columns[row["key"]])
        for pair_id, questions in questions_by_pair.items():
            votes = [question[f"votes_{task.name}"] for question in questions]
            answered = np.count_nonzero(votes)
            failed = sum(question[verified_column(task)] is False for question in questions)
            if 2 * failed > answered:
                right = sum(question[f"right_votes_{task.name}"] for question in questions)
                yield pair_id, task.name, right, sum(votes)


def _poor_fits(findings: Findings) -> dict[tuple[str, str], float]:
    """Returns the mean rating of each sentence and picture that all its raters have rated, and found to fit poorly."""
    poor = {}
    for task_votes in findings.tasks:
        if task_votes.task is not FIT:
            continue
        for row in task_votes.rows:
            cells = task_votes.columns[row["key"]]
            is_complete = cells["votes_fit"] >= findings.config.raters
            if is_complete and cells["mean_fit"] is not None and cells["mean_fit"] <= _POOR_FIT:
                poor[row["sentence"], row["image_id"]] = cells["mean_fit"]
    return poor
