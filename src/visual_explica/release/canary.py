"""The string by which a release can be found in training data, and kept out of it."""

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
