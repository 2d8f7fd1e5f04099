from collections import Counter

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import encoded
from visual_explica.core.files import sha256
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Connective, Item, Pair
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.releasing import ReadyPairs
from visual_explica.release.credits import Choice
from visual_explica.release.writer import write_release


@pytest.mark.parametrize("planted", [True, False])
def test_the_card_warns_when_earlier_pictures_are_darker_and_only_then(tmp_path, planted):
    rng, store, pairs, choices = np.random.default_rng(0), ImageStore(tmp_path / "images"), [], {}
    for number in range(60):
        earlier, later = f"Start {number}.", f"End {number}."
        forward, backward = [("so", "because"), ("then", "after")][number % 2]
        pairs.append(
            Pair(number, (Item(earlier, later, Connective(forward)), Item(later, earlier, Connective(backward))))
        )
        for sentence in (earlier, later):
            color = rng.integers(90, 220, 3) - (70 if planted and sentence == earlier else 0)
            data = encoded(Image.new("RGB", tuple(rng.integers(40, 90, 2).tolist()), tuple(color.tolist())), "PNG")
            store.add(picture := Picture(image_id=sha256(data), license="cc0"), data)
            choices[sentence] = Choice(picture, "human", (), "")
    ready = ReadyPairs(
        pairs, choices, {}, [], ExplicaStatus(), ExplicaConfig(), is_explica=False, with_partner=Counter()
    )
    write_release(tmp_path, ready.content(), store.read)
    card = (tmp_path / "1.0.0/README.md").read_text()
    assert ("Warning: `earlier` can be predicted" in card, "It did not beat chance" in card) == (planted, not planted)
    assert "Warning: `relation`" not in card
