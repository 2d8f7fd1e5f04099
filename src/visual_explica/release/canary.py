"""What each release inherits from the one before: its canary, which finds it in training data, and a seed."""

from uuid import NAMESPACE_OID, uuid5

from visual_explica.core.files import digest
from visual_explica.release.files import Manifest


def new_canary(inputs_sha256: str) -> str:
    """Returns a first release's canary. The same inputs give the same, and it does not reveal their hash."""
    guid = uuid5(NAMESPACE_OID, digest("canary", inputs_sha256))
    return f"Benchmark data, not to be used for training. visual-explica canary GUID {guid}"


def canary_of(manifest: Manifest) -> str:
    """Returns a release's canary, or the one that it would have if it has none."""
    return manifest.canary or new_canary(manifest.inputs_sha256)


def split_seed_of(manifest: Manifest) -> str:
    """Returns the seed that chooses the labelled part of a release's hidden edition. Later versions inherit it."""
    return manifest.split_seed or new_split_seed(manifest.inputs_sha256)


def new_split_seed(inputs_sha256: str) -> str:
    """Returns a first release's seed. Neither it nor the canary reveals the other."""
    return digest("split", inputs_sha256)
