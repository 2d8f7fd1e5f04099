"""How the forecast of raters' shares grows with the pairs. The questions are made up."""

from functools import partial

from benchmarks.commands import report_times
from benchmarks.shared import in_turn
from visual_explica.recipes.explica.study import DESIGN
from visual_explica.study.link.dealing import Dealer
from visual_explica.study.link.opening import Opening
from visual_explica.study.records import Asked, Disclosure

# A pair is shown in two orders, and `shortcut` has each order in three conditions.
_VIEWS = {"relation": 2, "direction": 2, "connective": 2, "shortcut": 6}


def main() -> None:
    for pairs in (200, 400, 800, 4000):
        entries = {}
        positions = {}
        for pair in range(pairs):
            for task, views in _VIEWS.items():
                for view in range(views):
                    name = f"{pair} {task} {view}"
                    disclosure = Disclosure(subjects=(str(pair),), view=str(view), texts=(f"a{pair}", f"b{pair}"))
                    entries[name] = Asked(question_id=name, task=task, text="", disclosure=disclosure)
                    positions[name] = str(view % 2)
        entries |= {task: Asked(question_id=task, role="check", task=task, text="") for task in _VIEWS}
        dealer = Dealer(entries, Opening(positions=positions), DESIGN.tasks)
        forecast = partial(dealer.forecast, dict.fromkeys(positions, 3))
        report_times(f"The {len(forecast()):,} shares for {pairs:,} pairs", *in_turn(forecast))
