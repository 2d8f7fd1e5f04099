"""Test pictures, all made from the demo's openly licensed photos."""

import csv
import io
from functools import cache

import skimage.data
import sklearn.datasets
from PIL import Image

NAMES = ("astronaut", "rocket", "chelsea", "coffee", "china", "flower")


@cache
def _photo(name):
    if name in ("china", "flower"):
        return Image.fromarray(sklearn.datasets.load_sample_image(f"{name}.jpg"))
    return Image.fromarray(getattr(skimage.data, name)())


def photo(name):
    return _photo(name).copy()


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def views(name):
    """Four pictures that are no copies of one another."""
    image = photo(name)
    turns = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270)
    return [image, *(image.transpose(turn) for turn in turns)]


def write_csv(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def write_corpus(folder, pictures, license="CC BY 4.0"):
    """`pictures` maps file names to images or bytes."""
    rows = [(name, license, f"Maker of {name}", f"https://photos.example/{name}") for name in pictures]
    write_csv(folder / "metadata.csv", [("file_name", "license", "author", "source_url"), *rows])
    for name, picture in pictures.items():
        (folder / name).write_bytes(picture if isinstance(picture, bytes) else encoded(picture, quality=90))
    return folder
