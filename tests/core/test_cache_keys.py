import pytest

from visual_explica.core.cache_keys import Computation
from visual_explica.recipes.explica.settings import ExplicaConfig


def key(ignoring=("corpus.paths", "study"), **sections):
    return Computation("a", version=1, settings=ExplicaConfig(**sections), ignoring=ignoring).key("input")


def test_every_setting_counts_unless_it_is_named():
    assert key() == key(corpus={"paths": ["photos"]}, study={"raters": 9})
    assert key() != key(corpus={"allow_no_derivatives": True})


def test_ignoring_a_setting_that_does_not_exist_is_an_error():
    with pytest.raises(KeyError):
        key(ignoring=["corpus.path"])
