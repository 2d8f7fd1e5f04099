"""Says what a build would ask of paid models, and of services with a quota."""

from collections.abc import Sequence

from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.generation.generator import Generator
from visual_explica.index.proposals import Proposals
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.settings import ExplicaConfig


def estimate_requests(
    plan: Plan,
    writer: AskedModel | None,
    judge: AskedModel | None,
    generator: Generator,
    proposals: Sequence[Proposals],
    config: ExplicaConfig,
) -> list[str]:
    """Returns a line for each model and service, after a dry run has taken the plan as far as it goes for free.

    What comes later depends on the replies, so it is given as an upper bound for one round of each open sentence.
    """
    open_sentences = len(plan.open_steps)
    generation = config.generation
    # A pair that is generated whole may also replace the photo of a sentence that is settled now.
    may_be_generated = 2 * len(plan.pending_pairs) if generation.pairs == "edited" else open_sentences
    most_pictures = may_be_generated * generation.candidates if generation.enabled else 0
    if generation.max_pictures is not None:
        most_pictures = min(most_pictures, max(0, generation.max_pictures - generator.made_so_far))

    lines = []
    if writer:
        lines.append(f"Scenes, by {writer.name}: {len(writer.unasked):,} requests.")
    lines += filter(None, (each.estimate(each.unasked or ()) for each in proposals))
    if judge:
        most = open_sentences * config.search.candidates + most_pictures
        lines.append(f"The judge, {judge.name}: {len(judge.unasked):,} requests now, and at most {most:,} in all.")
    if generation.enabled and generation.url:
        now = min(generator.unmade, most_pictures)
        lines.append(f"Generation, by {generation.model}: {now:,} pictures now, and at most {most_pictures:,} in all.")
        if generation.pairs == "edited" and most_pictures:
            lines.append("Up to half of those are edits, for which a provider may charge more.")
    if writer and writer.unasked and proposals:
        lines.append("Searches are counted once their scenes are written.")
    return lines
