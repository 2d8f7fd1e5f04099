"""What a build does for the link: it opens the wanted questions, and says how many places they still take."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import median

from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.tasks import Task
from visual_explica.study.design import Design
from visual_explica.study.exposure import Pickers
from visual_explica.study.link.access import Access
from visual_explica.study.link.dealing import Dealer, minutes_for
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.roster import Roster
from visual_explica.study.questions import Wanted
from visual_explica.study.records import Asked
from visual_explica.workspace.study_status import LinkProgress

# Unless study.places says otherwise, this many times the needed people may come, since some leave or are flagged.
_PLACES_MARGIN = 3


def open_questions(
    wanted: Wanted,
    entries: Mapping[str, Asked],
    *,
    design: Design,
    config: StudyConfig,
    pickers: Pickers,
) -> Opening:
    """Returns the opening for the wanted questions, all of which are among the `entries`."""
    opening = Opening(
        positions={question_id: design.position(task, row) for question_id, (task, row) in wanted.items()},
        pickers={address: sorted(seen) for address, seen in pickers.items()},
        config=config,
    )
    from_the_start = dict.fromkeys(wanted, config.raters)
    dealer = Dealer(entries, opening, design.tasks)
    opening.places = config.places or _PLACES_MARGIN * len(dealer.forecast(from_the_start))
    return opening


def link_progress(roster: Roster, opening: Opening, access: Access, tasks: Sequence[Task]) -> LinkProgress:
    """Returns the places that are still to be filled, by dealing their shares in trial."""
    config = opening.config
    lengths = Dealer(roster.entries, opening, tasks).forecast(roster.missing(datetime.now(UTC)))
    # A platform pays everyone in a study the same, so each place is priced as the longest.
    minutes = math.ceil(minutes_for(max(lengths), config)) if lengths else 0
    taken = [
        (visit.finish.at - visit.share.at).total_seconds() / 60
        for visit in roster.visits.values()
        if visit.share and visit.finish
    ]
    return LinkProgress(
        **access.addresses(config),
        is_open=config.link,
        places_needed=len(lengths),
        places_left=max(0, opening.places - roster.shares_dealt),
        minutes_each=minutes,
        hourly_rate=config.hourly_rate,
        platform_fee=config.platform_fee,
        median_minutes=round(median(taken), 1) if taken else None,
    )
