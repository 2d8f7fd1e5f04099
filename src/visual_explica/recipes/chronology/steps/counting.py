"""Counts where every picture, event and task stands."""

from collections import Counter
from collections.abc import Iterator, Sequence

from visual_explica.core.settings import ReviewSettings
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.events import Events
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.settings import (
    ChronologyConfig,
    DateScreeningConfig,
    ItemsConfig,
)
from visual_explica.recipes.chronology.status import ChronologyStatus, PictureCase, PictureCounts
from visual_explica.recipes.chronology.steps.planning import Plan, Sample
from visual_explica.recipes.shared.counting import count_review
from visual_explica.release.tables import TEST, TRAIN
from visual_explica.workspace.status import ReviewCounts


def count_progress(plan: Plan, log: CheckLog, config: ChronologyConfig) -> ChronologyStatus:
    """Returns the plan's counts, with those of the answers."""
    review = _count_review(plan.checks, log, config.review)
    notices = list(_unknown_categories(plan.checks, config.screening))
    return count_plan(plan, config).model_copy(update={"review": review, "notices": notices})


def count_plan(plan: Plan, config: ChronologyConfig) -> ChronologyStatus:
    """Returns the counts of pictures, events and items, and the cases that need the lead."""
    checks = plan.checks
    sample = plan.sample
    events = plan.events
    exclusions = Counter(str(check.reason) for check in checks if check.state is State.EXCLUDED)
    dropped_events = {str(reason): count for reason, count in sorted(events.dropped.items())}
    return ChronologyStatus(
        pictures=PictureCounts(total=len(checks), **Counter(check.state.value for check in checks)),
        exclusions=dict(sorted(exclusions.items())),
        events={"usable": len(events.usable), **dropped_events},
        items=sample.counts(TEST),
        train_items=sample.counts(TRAIN),
        left_out={kind: _advice(kind, sample, events, config.items) for kind in Kind if not sample.items[TEST][kind]},
        needs_lead=[_case(check, check.note) for check in checks if check.state is State.NEEDS_LEAD],
        doubtful=[
            _case(check, _doubt(check.picture.dating)) for check in checks if check.reason is Omission.DOUBTFUL_DATE
        ],
        overruled=sum(bool(check.picture.overruled) for check in checks if check.state is State.KEPT),
    )


def _advice(kind: Kind, sample: Sample, events: Events, config: ItemsConfig) -> str:
    """Says why a task has no items, and what would give it some."""
    pictures = [picture for picture in sample.pictures.values() if sample.splits[picture.image_id] == TEST]
    exact_years = [picture.span.first for picture in pictures if picture.is_exact]
    in_an_era = sum(bool(picture.era) for picture in pictures)
    in_color = sum(picture.is_color for picture in pictures)
    apart = f"{config.min_gap} or more years apart"
    of_all = f"of {len(pictures):,} pictures"
    match kind:
        case Kind.ERA:
            return (
                f"it needs a category with pictures from two eras, and {in_an_era:,} "
                f"{of_all} lie within one era. Add pictures, choose other items.eras, or set items.balance_eras=false."
            )
        case Kind.SORT:
            return (
                f"it needs four sets of four pictures of one category, or five sets of five of several, {apart}. "
                "Add pictures from other times, lower items.min_gap, or raise items.max_uses."
            )
        case Kind.EARLIER:
            return (
                f"it needs two pairs of color pictures of one category, {apart}, and "
                f"{in_color:,} {of_all} have color. Add some, or lower items.min_gap."
            )
        case Kind.YEAR:
            return f"it needs pictures from two exact years, and {len(exact_years):,} {of_all} have one. Add some."
        case Kind.EVENT if events.usable or events.dropped:
            pictured_years = set(exact_years)
            matched = sum(event.year in pictured_years for event in events.usable)
            return (
                f"it needs four events with a picture of exactly their year, and three others {apart}. {matched:,} of "
                f"{len(events.usable):,} events have such a picture. Add events or pictures, or lower items.min_gap."
            )
    return "it needs a table of events. Give one with --events FILE."


def _count_review(checks: Sequence[PictureCheck], log: CheckLog, config: ReviewSettings) -> ReviewCounts:
    answers = log.answers().values()
    kinds = Counter(str(answer.kind) for answer in answers)
    return count_review(
        answers,
        mode=config.mode,
        by_kind=dict(sorted(kinds.items())),
        choices=({vote.annotator: vote.kind for vote in check.votes} for check in checks),
    )


def _case(check: PictureCheck, cause: str) -> PictureCase:
    """Returns a case for the lead, with the collection's own date and those that annotators typed."""
    picture = check.picture
    dates = []
    if picture.dating.span:
        # It is given as its years, which may be narrower than its text.
        dates.append(picture.dating.span.as_date)
    dates += [vote.typed for vote in check.votes if vote.corrected and vote.typed]
    title = picture.title
    if picture.file_name not in ("", picture.title):
        title += f" ({picture.file_name})"
    return PictureCase(image_id=picture.image_id, title=title, cause=cause, dates=list(dict.fromkeys(dates)))


def _doubt(dating: Dating) -> str:
    return f"it is dated {dating.text!r}, but {dating.doubt}"


def _unknown_categories(checks: Sequence[PictureCheck], config: DateScreeningConfig) -> Iterator[str]:
    present = {check.picture.category.casefold() for check in checks}
    for name in config.allow_dates_in:
        if name.casefold() not in present:
            yield f"screening.allow_dates_in names {name!r}, and no picture has that category."
