"""Time and memory from 720p videos to candidates. Each cue lasts 12 s, in which the camera pans over a real photo."""

import time
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from benchmarks.made_up_videos import write_cues
from benchmarks.shared import DATA, captioned_photos, command, figure, scratch

_CUE_SECONDS = 12
_RATE = 25
_SIZE = (1280, 720)


def _write_video(path: Path, files: list[str]) -> None:
    """Pans in the planes that the encoder takes, since converting 90,000 pictures would take longer than the build."""
    width, height = _SIZE
    count = _CUE_SECONDS * _RATE
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "superfast"}, width=width, height=height)
        stream.thread_type = "AUTO"
        for file in files:
            with Image.open(DATA / "photos" / file) as photo:
                scene = ImageOps.fit(photo.convert("RGB"), (width + 2 * count, height))
            planes = av.VideoFrame.from_image(scene).to_ndarray(format="yuv420p")
            luma, chroma = planes[:height], planes[height:].reshape(height, -1)
            for left in range(count):
                shown = [luma[:, 2 * left : 2 * left + width], chroma[:, left : left + width // 2].reshape(-1, width)]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.vstack(shown), "yuv420p")))
        container.mux(stream.encode())


def _write_videos(folder: Path, count: int, cues: int) -> Path:
    folder.mkdir()
    credits = ["file_name,license"]
    for number in range(count):
        photos = captioned_photos()[number * cues : (number + 1) * cues]
        _write_video(folder / f"{number}.mp4", [photo["file_name"] for photo in photos])
        timed = [(at * _CUE_SECONDS, (at + 1) * _CUE_SECONDS, photo["caption_1"]) for at, photo in enumerate(photos)]
        write_cues(folder / f"{number}.vtt", timed)
        credits.append(f"{number}.mp4,CC0")
    (folder / "metadata.csv").write_text("\n".join(credits))
    return folder


def main() -> None:
    for count, cues in ((1, 300), (1, 5), (10, 5)):
        with scratch() as root:
            folder = _write_videos(root / "videos", count, cues)
            start = time.perf_counter()
            _, memory = command("build", root / "ws", "--pairs", folder)
            figure(f"Videos: {count}, of {cues} cues each", f"{time.perf_counter() - start:.0f} s, {memory:.0f} MB")
