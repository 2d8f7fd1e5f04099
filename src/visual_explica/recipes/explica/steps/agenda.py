"""Takes a plan's work in order, and keeps what later plans need to know of this one."""

from collections.abc import Sequence
from dataclasses import dataclass

from visual_explica.core.files import digest
from visual_explica.recipes.explica.findings import ExplicaStore
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.draft import picks_after
from visual_explica.recipes.explica.picking.plan import Plan, Unjudged, Wanted, Work
from visual_explica.recipes.explica.rejects import note_rejects
from visual_explica.screening.inspector import Inspector


@dataclass(frozen=True)
class Due:
    """The work that is to be done next, which is all of one kind."""

    frames: Sequence[Wanted] = ()
    searches: Sequence[Wanted] = ()
    judgements: Sequence[Unjudged] = ()
    generations: Sequence[Wanted] = ()


class Agenda:
    """Hands out each piece of work once in a run. What fails is due again in the next."""

    def __init__(self) -> None:
        self._tried: set[Work] = set()

    def take(self, plan: Plan) -> Due | None:
        """Returns the earliest kind of work that is left, since its findings decide what later work is needed."""
        left = [work for work in dict.fromkeys(plan.due) if work not in self._tried]
        wanted = [work for work in left if isinstance(work, Wanted)]
        searches = [work for work in wanted if work.request.source is Supply.SEARCH]
        judgements = [work for work in left if isinstance(work, Unjudged)]
        frames = [work for work in searches if plan.histories[work.request.sentence].is_in_video]
        if frames:
            self._tried.update(frames)
            return Due(frames=frames)
        if searches:
            self._tried.update(searches)
            return Due(searches=searches)
        if judgements:
            self._tried.update(judgements)
            return Due(judgements=judgements)
        self._tried.update(wanted)
        return Due(generations=wanted) if wanted else None


def keep_choices(plan: Plan, store: ExplicaStore, log: PickLog, inspector: Inspector) -> None:
    """Stores what later plans must not choose anew, and what screening has dropped."""
    store.drawn_first.put_many(dict.fromkeys(sorted(plan.drawn_first), True))
    note_rejects(plan.shortlists, store, inspector)
    keep_model_picks(plan, store, log)


def keep_model_picks(plan: Plan, store: ExplicaStore, log: PickLog) -> None:
    """Stores a draft's picks, unless the log has grown since the plan was made."""
    if not plan.drafted:
        return
    with log.locked():
        if not log.is_behind():
            picks = picks_after(plan, list(store.model_picks.all().values()), log)
            store.model_picks.replace_all({digest(pick.sentence, pick.image_id)[:24]: pick for pick in picks})
