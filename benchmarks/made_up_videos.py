"""Writes videos, for the tests and the benchmarks."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from PIL import Image


def write_video(
    path: Path, images: Iterable[Image.Image], *, rate: int = 10, rotation: int = 0, aspect: Fraction | None = None
) -> Path:
    """A player turns its pictures counterclockwise by `rotation`. `aspect` is a pixel's width over its height."""
    images = iter(images)
    first = next(images)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.width, stream.height = first.size
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for image in chain([first], images):
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def write_cues(path: Path, cues: Sequence[tuple[float, float, str]]) -> None:
    def clock(seconds: float) -> str:
        return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}"

    blocks = [f"{clock(start)} --> {clock(end)}\n{text}\n" for start, end, text in cues]
    path.write_text("\n".join(["WEBVTT\n", *blocks]), encoding="utf-8")
