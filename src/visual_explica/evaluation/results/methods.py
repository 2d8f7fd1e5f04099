"""A paragraph of methods for the evaluation, which says only what the stored runs record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from math import inf

from visual_explica.core.printed_tables import NO_INTERVALS
from visual_explica.core.templates import listed
from visual_explica.evaluation.controls import TITLES
from visual_explica.evaluation.results.diagnosis import Diagnosis
from visual_explica.evaluation.results.folder import Run, ScoredRun
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import Manifest

_SCORING = (
    "Answers were extracted from the replies by rules, with no judge model. A reply without an answer counts as wrong, "
    "and failed, blocked and truncated requests are not scored."
)
_INTERVALS = (
    "The 95% confidence intervals come from a bootstrap with 2,000 resamples, which allows for items that share "
    "pictures."
)
_COMPARING = "Differences were tested by paired t-tests with Bonferroni's correction."


def methods_paragraph(
    manifest: Manifest, runs_by_task: Mapping[Task, Sequence[ScoredRun]], diagnoses: Sequence[Diagnosis]
) -> str:
    """Returns the paragraph, which is empty if no model has answered."""
    runs_by_model = defaultdict(list)
    for runs in runs_by_task.values():
        for scored in runs:
            if scored.run and scored.scores.kind == "model":
                runs_by_model[scored.scores.model].append(scored)
    if not runs_by_model:
        return ""
    tool = version("visual-explica")
    draft = ", a draft in which no person checked some of the pictures" if manifest.draft else ""
    sentences = [f"We evaluated on {manifest.name} {manifest.version}{draft}, with visual-explica {tool}."]
    for model, runs in runs_by_model.items():
        sentences += _about_model(model, runs, {task.name: task for task in runs_by_task})
    controlled = [diagnosis for diagnosis in diagnoses if diagnosis.results]
    for diagnosis in controlled:
        titles = dict.fromkeys(TITLES[result.control] for result in diagnosis.results)
        sentences.append(f"The controls for {diagnosis.task.name}, on the same items, were: {'; '.join(titles)}.")
    all_scores = [scored.scores for runs in runs_by_model.values() for scored in runs]
    narrowed = dict.fromkeys(
        scores.task for scores in all_scores if scores.counts.get("in_headline", inf) < scores.items
    )
    if narrowed:
        sentences.append(f"Accuracy on {listed(narrowed)} leaves out the pairs whose two orders contradict each other.")
    sentences.append(_SCORING)
    has_intervals = any(figure.interval for scores in all_scores for figure in scores.figures.values())
    sentences.append(_INTERVALS if has_intervals else NO_INTERVALS)
    if has_intervals and (controlled or len(runs_by_model) > 1):
        sentences.append(_COMPARING)
    return " ".join(sentences)


def _about_model(name: str, scored_runs: Sequence[ScoredRun], tasks: Mapping[str, Task]) -> list[str]:
    runs = [scored.run for scored in scored_runs if scored.run]
    sizes = [_size(scored) for scored in scored_runs]
    first = runs[0]
    if first.hidden_keys:
        return [f"The answers of {name} to {listed(sizes)} were submitted for the edition with hidden answers."]
    if first.base_model is None:
        return [f"The answers of {name} to {listed(sizes)} were collected with another tool."]

    replies = [reply for run in runs for reply in run.replies]
    full_name = "" if name.startswith(first.base_model) else f" ({first.base_model})"
    sentences = [f"{name}{full_name} answered {listed(sizes)}{_when(replies)}."]
    snapshots = sorted({reply.snapshot for reply in replies if reply.snapshot})
    if first.local:
        splitting = {True: ", with image splitting on", False: ", with image splitting off", None: ""}
        sentences.append(
            f"It ran locally as {listed(snapshots or [first.base_model])}{splitting[first.local.image_splitting]}."
        )
    elif snapshots:
        sentences.append(f"Its server reported running {listed(snapshots)}.")
    if any(reply.text and not reply.date for reply in replies):
        sentences.append("The date and the snapshot were not recorded for some or all of its replies.")
    return sentences + _about_asking(first, scored_runs, tasks)


def _when(replies: Sequence[Reply]) -> str:
    dates = sorted({reply.date for reply in replies if reply.date})
    if len(dates) > 1:
        return f" from {dates[0]} to {dates[-1]}"
    return f" on {dates[0]}" if dates else ""


def _size(scored: ScoredRun) -> str:
    scores = scored.scores
    items = f"{scores.total:,}" if scores.complete else f"{scores.items:,} of {scores.total:,}"
    return f"{scores.task} ({items} items)"


def _about_asking(run: Run, scored_runs: Sequence[ScoredRun], tasks: Mapping[str, Task]) -> list[str]:
    sentences = []
    if run.likelihood:
        sentences.append("Where there were options, its answer was the one with the highest log-likelihood.")
    elif any(scored.scores.temperature_applied is False for scored in scored_runs):
        sentences.append("It took no temperature, and so answered at its server's default.")
    elif all(scored.scores.temperature_applied for scored in scored_runs):
        repeated = [tasks[scored.scores.task] for scored in scored_runs]
        others = "".join(
            f", and for {task.name} also {listed(map(str, task.temperatures[1:]))}"
            for task in repeated
            if len(task.temperatures) > 1
        )
        sentences.append(f"The temperature was 0{others}.")
    if run.max_tokens:
        sentences.append(f"Replies were limited to {run.max_tokens:,} tokens.")
    if run.prompt not in (None, "default"):
        sentences.append(f"Its prompt was our own, {run.prompt}.")
    return sentences
