"""A release of many made-up pairs, in plain colors, for whatever needs numbers."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import encoded
from visual_explica.core.files import sha256
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Connective, Item, Pair
from visual_explica.recipes.explica.ready_pairs import ReadyPairs
from visual_explica.recipes.explica.selection import in_both_orders
from visual_explica.recipes.explica.sequences import SequenceStep, pair_up
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.releasing import release_content
from visual_explica.recipes.explica.tables import item_rows
from visual_explica.release.credits import Choice
from visual_explica.release.writer import write_release
from visual_explica.workspace.store import Store


@dataclass
class Planted:
    """Stands in for the encoder and the index. Its dictionaries are by sentence."""

    image_ids: dict
    vectors: dict
    meanings: dict
    origins: dict = field(default_factory=dict)

    def pictures(self, _image_ids):
        return {self.image_ids[sentence]: vector for sentence, vector in self.vectors.items()}

    def texts(self, sentences):
        return np.array([self.meanings[each] for each in sentences])

    def sources(self, image):
        return [self.origins[s] for s, image_id in self.image_ids.items() if image_id == image["image_id"]]


def write_made_up(folder, count=60, darker=0, plant=None, config=None, rates_reverse=True, steps=0):
    """Pair n is "Start n." and then "End n.", and is causal if n is even. `plant` may change the evidence.

    With `steps`, the pairs form sequences of that many, in which each begins where the last has ended.
    """
    rng, store, pairs, choices = np.random.default_rng(0), ImageStore(folder / "images", Store(None)), [], {}
    for number in range(count):
        sentences = f"Start {number}.", f"End {number}."
        if steps and number % steps:
            sentences = f"End {number - 1}.", f"End {number}."
        labels = map(Connective, [("so", "because"), ("then", "after")][number % 2])
        extras = {"topic": ["home", "=work & 50% <b>$x$"][number % 3 == 0]}
        orders = zip((sentences, sentences[::-1]), labels, strict=True)
        given, reverse = (Item(*both, c, {c: 1.0 + number % 9}, extras) for both, c in orders)
        items = (given, reverse if rates_reverse else replace(reverse, ratings={}))
        pairs.append(Pair(number, items, sequence=f"s{number // steps}" if steps else None))
        for sentence in sentences:
            color = rng.integers(90, 220, 3) - darker * (sentence == sentences[0])
            data = encoded(Image.new("RGB", tuple(rng.integers(40, 90, 2).tolist()), tuple(color.tolist())), "PNG")
            store.add(picture := Picture(image_id=sha256(data), license="cc0"), data)
            choices[sentence] = Choice(picture, "human", (), "")
    meanings = {sentence: rng.normal(size=64) / 8 for sentence in choices}
    evidence = Planted(
        {sentence: choice.picture.image_id for sentence, choice in choices.items()},
        {sentence: meaning + rng.normal(size=64) / 12 for sentence, meaning in meanings.items()},
        meanings,
        {sentence: rng.choice(["origin generated", "site a.example", "site b.example"]) for sentence in choices},
    )
    if plant:
        plant(evidence)
    queries = {sentence: sentence for sentence in choices}
    ready = ReadyPairs(
        pairs=pairs,
        choices=choices,
        status=ExplicaStatus(),
        config=config or ExplicaConfig(),
        queries=queries,
        named_columns=["topic"],
        evidence=evidence,
    )
    write_release(folder, release_content(ready), store.read)
    return folder / "1.0.0"


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    return write_made_up(tmp_path_factory.mktemp("made-up"))


def sequence_rows(lengths):
    """Returns the labels of a release whose sequences have these numbers of steps."""
    steps = {
        f"sequence {number}": [SequenceStep(f"Part {step}.", cells={"image": "x"}) for step in range(length)]
        for number, length in enumerate(lengths)
    }
    pairs = [in_both_orders(pair, ()) for pair in pair_up(steps, 1)]
    return item_rows(pairs, {event: sha256(event.encode()) for pair in pairs for event in pair.sentences})
