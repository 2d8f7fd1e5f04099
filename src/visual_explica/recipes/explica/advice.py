"""Says what a workspace is waiting for, with the commands that move it on."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from visual_explica.core.reasons import Reason
from visual_explica.core.status import CorpusCounts, LeadCase, Status
from visual_explica.core.workspace import Workspace

_WHY_THE_LEAD = {
    Reason.TIE: "the tie-break was tied",
    Reason.SKIPPED: "it was skipped again and again",
    Reason.ROUND_LIMIT: "it has had all its rounds",
    Reason.GENERATED_ALL_REJECTED: "every generated picture was screened out",
    Reason.NEEDS_APPROVAL: "it is sensitive, and no photo fit",
    Reason.PICTURE_UNUSABLE: "the picture that you gave it is banned, unlicensed or taken",
}


def next_steps(workspace: Workspace, status: Status, max_cases: int | None = None) -> list[str]:
    """Lines of text. Those that are indented are to be typed."""
    folder = shlex.quote(shown(workspace.root))
    build = f"    visual-explica build {folder}"
    if not status.built:
        return ["Nothing has been built yet:", build]
    if status.decisions != workspace.decisions_size():
        return ["There are decisions that these counts lack. Apply them:", build]
    lines = [*corpus_advice(workspace, status.corpus)]
    lines += [*_waiting(status, folder), *_needs_gpu(status, build), *_needs_lead(status, folder, max_cases)]
    if status.release:
        path = shown(workspace.releases / status.release)
        lines += [
            f"Release {status.release} is in {path}."
            + ("" if status.release_is_new else " Nothing has changed since."),
            "Load it in Python:",
            f'    datasets.load_dataset({path!r}, split="test")',
        ]
    elif not status.pairs.pending:
        lines += ["Every pair is excluded, so there is no release. Add a corpus, or see the report for the reasons."]
    elif status.pairs.ready:
        lines += [
            f"Pending pairs hold up the release. To release the {status.pairs.ready} ready:",
            f"{build} --partial",
        ]
    return lines


def funnel_rows(status: Status) -> list[tuple[str, int, str]]:
    """Each stage that has anything in it, with its total and the parts that add up to it."""
    review, corpus = status.review, status.corpus
    stages: dict[str, Mapping[Any, int]] = {
        "Not selected": status.not_selected,
        "Pairs": status.pairs.model_dump(exclude={"total"}),
        "Excluded": status.exclusions,
        "Sentences": status.sentences.model_dump(exclude={"total"}),
        "Pictures": {"indexed": corpus.indexed} | {str(reason): count for reason, count in corpus.dropped.items()},
        "Screened out": status.screening.rejected,
        "Flagged": status.screening.flagged,
        "Answers": review.answers,
    }
    rows = [
        (stage, sum(parts.values()), ", ".join(f"{count:,} {name}" for name, count in parts.items() if count))
        for stage, parts in stages.items()
        if any(parts.values())
    ]
    if review.annotators:
        alpha = "" if review.agreement is None else f", Krippendorff's alpha {review.agreement}"
        rows.append(("Annotators", review.annotators, f"median {review.median_seconds or '?'} s per answer{alpha}"))
    return rows


def corpus_advice(workspace: Workspace, corpus: CorpusCounts) -> Iterator[str]:
    index = f"    visual-explica index {shlex.quote(shown(workspace.root))}"
    if corpus.retryable:
        yield from (f"{corpus.retryable:,} URLs failed for reasons that may pass. To try them again:", index)
    if corpus.beyond_limit:
        yield f"{corpus.beyond_limit:,} more rows lie beyond corpus.limit. Raise it, or lift it:"
        yield f"{index} --set corpus.limit="


def shown(path: Path) -> str:
    """Relative to the current folder, if it lies below it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _waiting(status: Status, folder: str) -> Iterator[str]:
    if status.label_studio_problem:
        yield status.label_studio_problem
    if not (count := status.sentences.waiting):
        return
    wait = _sentences(count, "waits", "wait")
    if status.label_studio_problem:
        yield f"{wait} for annotators."
    elif status.label_studio_url:
        yield f"{wait} for annotators at {status.label_studio_url}"
        yield "Build again to pull their answers."
    else:
        yield f"{wait} to be sent to annotators. Start Label Studio, leave it running, and build again:"
        yield f"    visual-explica label-studio {folder}"
    if status.screening.short_lists:
        yield f"{_sentences(status.screening.short_lists, 'has', 'have')} a short list: too few passed screening."


def _needs_gpu(status: Status, build: str) -> Iterator[str]:
    if count := status.sentences.needs_gpu:
        yield f"{_sentences(count, 'needs', 'need')} generated pictures, and this machine has no GPU."
        yield "Run the build on a machine with one, or allow the CPU, which is very slow, or exclude those pairs:"
        yield f"{build} --set generation.allow_cpu=true"
        yield f"{build} --set generation.enabled=false"


def _needs_lead(status: Status, folder: str, max_cases: int | None) -> Iterator[str]:
    if not (cases := status.needs_lead):
        return
    yield f"{_sentences(len(cases), 'needs', 'need')} the lead. Run one command for each, then build again."
    for case in cases[:max_cases]:
        yield f"{case.sentence} ({case.reason}: {_WHY_THE_LEAD[case.reason]})"
        yield from (f"    visual-explica {command}" for command in _commands(case, folder))
    if len(cases[:max_cases]) < len(cases):
        yield "For the rest:"
        yield f"    visual-explica status {folder}"


def _commands(case: LeadCase, folder: str) -> Iterator[str]:
    target = f"{folder} {'-- ' * case.sentence.startswith('-')}{shlex.quote(case.sentence)}"
    if case.reason is Reason.NEEDS_APPROVAL:
        yield f"approve {target}"
    elif case.image_ids:
        yield from (f"settle --image {image_id[:12]} {target}" for image_id in dict.fromkeys(case.image_ids))
    else:
        yield f"reopen {target}"
    yield f"settle --exclude {target}"


def _sentences(count: int, singular: str, plural: str) -> str:
    return f"1 sentence {singular}" if count == 1 else f"{count:,} sentences {plural}"
