"""A small sample: a few pairs, and the openly licensed photos that scikit-image and scikit-learn ship."""

import csv
import io
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from visual_explica.core.files import write_atomically

# The last pair has no fitting photo, to show an exclusion.
_PAIRS = [
    ("The astronaut posed in her orange space suit.", "The rocket stood ready on the launch pad.", "then", "after"),
    ("A tabby cat with green eyes kept Omar awake.", "Omar needed a cup of espresso.", "so", "because"),
    ("Mei walked to the pagoda above the lake.", "Mei picked an orange dahlia.", "then", "after"),
    ("The telescope photographed distant galaxies.", "The baker burned the bread.", "then", "after"),
]

_FLICKR = "https://www.flickr.com/photos"
_PHOTOS = [
    ("skimage", "data/astronaut.png", "public domain", "NASA", "https://flic.kr/p/r9qvLn"),
    ("skimage", "data/rocket.jpg", "public domain", "SpaceX", f"{_FLICKR}/spacexphotos/16511594820/"),
    ("skimage", "data/chelsea.png", "CC0", "Stefan van der Walt", ""),
    ("skimage", "data/coffee.png", "CC0", "Rachel Michetti", ""),
    ("skimage", "data/hubble_deep_field.jpg", "public domain", "NASA", ""),
    ("sklearn", "datasets/images/china.jpg", "CC BY 2.0", "danielbuechele", f"{_FLICKR}/danielbuechele/6061409035/"),
    ("sklearn", "datasets/images/flower.jpg", "CC BY 2.0", "vultilion", f"{_FLICKR}/vultilion/6056698931/"),
]


def write_sample(folder: Path) -> dict[str, object]:
    """Returns the settings that build it."""
    pairs = [row for a, b, forward, backward in _PAIRS for row in ((a, b, forward), (b, a, backward))]
    _write_csv(folder / "pairs.csv", [("sentence_a", "sentence_b", "connective"), *pairs])
    for package, name, *_ in _PHOTOS:
        write_atomically(folder / "photos" / Path(name).name, (_package_folder(package) / name).read_bytes())
    credits = [(Path(name).name, *credit) for _, name, *credit in _PHOTOS]
    _write_csv(folder / "photos" / "metadata.csv", [("file_name", "license", "author", "webpage_url"), *credits])
    return {
        "pairs.file": str(folder / "pairs.csv"),
        "corpus.paths": [str(folder / "photos")],
        "review.mode": "auto",
        "generation.enabled": False,
        "release.name": "Visual-ExpliCa demo",
        "release.license": "cc0-1.0",
    }


def _package_folder(package: str) -> Path:
    """Found without importing it, which takes a second."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(package)
    return Path(spec.origin).parent


def _write_csv(path: Path, rows: Sequence[Sequence[str]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_atomically(path, text.getvalue())
