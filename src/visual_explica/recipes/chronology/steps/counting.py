"""Counts where every picture, event and task stands."""

from collections import Counter
from collections.abc import Iterator, Sequence

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.annotation.votes import krippendorff_alpha, median_seconds, total_hours
from visual_explica.core.status import CorpusCounts, ReviewCounts
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.events import Events
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.settings import (
    CheckingConfig,
    ChronologyConfig,
    DateScreeningConfig,
    ItemsConfig,
)
from visual_explica.recipes.chronology.status import ChronologyStatus, PictureCase, PictureCounts
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.release.tables import TEST, TRAIN


def count_standings(
    standings: Sequence[PictureCheck],
    sample: Sample,
    events: Events,
    corpus: CorpusCounts,
    awaited: Awaited,
    studio: StudioState,
    log: CheckLog,
    config: ChronologyConfig,
) -> ChronologyStatus:
    exclusions = Counter(str(each.reason) for each in standings if each.state is State.EXCLUDED)
    return ChronologyStatus(
        built=True,
        corpus=corpus,
        pictures=PictureCounts(total=len(standings), **Counter(each.state.value for each in standings)),
        exclusions=dict(sorted(exclusions.items())),
        events={"usable": len(events.usable)}
        | {str(reason): count for reason, count in sorted(events.dropped.items())},
        items=sample.counts(TEST),
        train_items=sample.counts(TRAIN),
        left_out={kind: _advice(kind, sample, events, config.items) for kind in Kind if not sample.items[TEST][kind]},
        review=_count_review(standings, log, studio.drafts, config.review),
        needs_lead=[_case(each, each.note) for each in standings if each.state is State.NEEDS_LEAD],
        doubtful=[
            _case(each, _doubt(each.entry.dating)) for each in standings if each.reason is Omission.DOUBTFUL_DATE
        ],
        label_studio_url=studio.url,
        label_studio_problem=studio.problem,
        notices=[*studio.notices, *_unknown_categories(standings, config.screening)],
        out_of_reach=awaited.counts,
        missing_from=awaited.folders,
        decisions=log.size,
    )


def _advice(kind: Kind, sample: Sample, events: Events, config: ItemsConfig) -> str:
    pictures = [each for each in sample.pictures.values() if sample.splits[each.image_id] == TEST]
    apart, exact = f"{config.min_gap} or more years apart", [each.span.first for each in pictures if each.is_exact]
    of_all = f"of {len(pictures):,} pictures"
    match kind:
        case Kind.ERA:
            return (
                f"it needs a category with pictures from two eras, and {sum(bool(each.era) for each in pictures):,} "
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
                f"{sum(each.is_color for each in pictures):,} {of_all} have color. Add some, or lower items.min_gap."
            )
        case Kind.YEAR:
            return f"it needs pictures from two exact years, and {len(exact):,} {of_all} have one. Add some."
        case Kind.EVENT if events.usable or events.dropped:
            matched = sum(map(set(exact).__contains__, (each.year for each in events.usable)))
            return (
                f"it needs four events with a picture of exactly their year, and three others {apart}. {matched:,} of "
                f"{len(events.usable):,} events have such a picture. Add events or pictures, or lower items.min_gap."
            )
    return "it needs a table of events. Give one with --events FILE."


def _count_review(
    standings: Sequence[PictureCheck], log: CheckLog, drafts: int, config: CheckingConfig
) -> ReviewCounts:
    answers = log.answers().values()
    return ReviewCounts(
        mode=config.mode,
        answers=dict(sorted(Counter(str(answer.kind) for answer in answers).items())) | {"draft": drafts},
        annotators=len({answer.annotator for answer in answers if answer.is_vote}),
        agreement=krippendorff_alpha({vote.annotator: vote.kind for vote in each.votes} for each in standings),
        median_seconds=median_seconds(answers),
        hours=total_hours(answers),
    )


def _case(standing: PictureCheck, cause: str) -> PictureCase:
    """The collection's own date is given as its years, which may be narrower than its text."""
    entry, typed_dates = standing.entry, [vote.typed for vote in standing.votes if vote.corrected and vote.typed]
    dates = [*([entry.dating.span.as_date] if entry.dating.span else []), *typed_dates]
    title = entry.title if entry.file_name in ("", entry.title) else f"{entry.title} ({entry.file_name})"
    return PictureCase(image_id=entry.image_id, title=title, cause=cause, dates=list(dict.fromkeys(dates)))


def _doubt(dating: Dating) -> str:
    return f"it is dated {dating.text!r}, but {dating.doubt}"


def _unknown_categories(standings: Sequence[PictureCheck], config: DateScreeningConfig) -> Iterator[str]:
    present = {each.entry.category.casefold() for each in standings}
    for name in (name for name in config.allow_dates_in if name.casefold() not in present):
        yield f"screening.allow_dates_in names {name!r}, and no picture has that category."
