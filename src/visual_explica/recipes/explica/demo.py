"""A small sample: a few pairs, and the openly licensed photos that scikit-image and scikit-learn ship."""

from pathlib import Path

from visual_explica.core.delimited import write_csv
from visual_explica.core.files import write_atomically
from visual_explica.pictures.sample_photos import SAMPLE_PHOTOS

# The last pair has no fitting photo, to show an exclusion.
_PAIRS = [
    ("The astronaut posed in her orange space suit.", "The rocket stood ready on the launch pad.", "then", "after"),
    ("A tabby cat with green eyes kept Omar awake.", "Omar needed a cup of espresso.", "so", "because"),
    ("Mei walked to the pagoda above the lake.", "Mei picked an orange dahlia.", "then", "after"),
    ("The telescope photographed distant galaxies.", "The baker burned the bread.", "then", "after"),
]


def write_sample(folder: Path) -> dict[str, object]:
    """Returns the settings that build it."""
    pairs = [row for a, b, forward, backward in _PAIRS for row in ((a, b, forward), (b, a, backward))]
    write_csv(folder / "pairs.csv", [("sentence_a", "sentence_b", "connective"), *pairs])
    for photo in SAMPLE_PHOTOS:
        write_atomically(folder / "photos" / photo.path.name, photo.path.read_bytes())
    credits = [(photo.path.name, photo.license, photo.author, photo.webpage_url) for photo in SAMPLE_PHOTOS]
    write_csv(folder / "photos" / "metadata.csv", [("file_name", "license", "author", "webpage_url"), *credits])
    return {
        "pairs.file": str(folder / "pairs.csv"),
        "corpus.paths": [str(folder / "photos")],
        "review.mode": "auto",
        "generation.enabled": False,
        "release.name": "Visual-ExpliCa demo",
        "release.license": "cc0-1.0",
    }
