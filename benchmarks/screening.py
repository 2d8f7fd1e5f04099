"""What screening catches, and what it drops from ordinary photos."""

import random
from collections import Counter
from contextlib import closing

from PIL import Image, ImageDraw

from benchmarks import drawings
from benchmarks.shared import DATA, SCRATCH, figure, photo_embeddings
from visual_explica.core.cache import Cache
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import decode, shrink
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.color import measure_color
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.ocr import TextReader
from visual_explica.screening.screener import Screener
from visual_explica.screening.text_cues import has_time_cue
from visual_explica.screening.zero_shot import ZeroShot

_TILE, _COLUMNS = 170, 10


def stamped_photos(count: int, seed: int) -> list[tuple[str, Image.Image]]:
    """Three in five at 16 px, the hardest size asked for."""
    rng = random.Random(seed)
    files = rng.sample(sorted((DATA / "photos/images").iterdir()), count)
    cues = [(drawings.time_cue(rng), decode(file.read_bytes())) for file in files]
    return [(cue, drawings.stamp(photo, cue, rng, rng.choice([16, 16, 16, 20, 28]))) for cue, photo in cues]


def main() -> None:
    reader, rng = TextReader(), random.Random(0)
    cases = stamped_photos(300, seed=200)  # The settings were chosen on other seeds.
    readings = in_parallel(reader.read, [image for _, image in cases])
    read = ((cue, reading.lines) for (cue, _), reading in zip(cases, readings, strict=True))
    missed = [f"{cue} read as {lines}" for cue, lines in read if not has_time_cue(lines)]
    figure("Time cues caught", f"{len(cases) - len(missed)}/{len(cases)}", *missed)

    files = sorted(file for folder in ("photos", "scene-text") for file in (DATA / folder / "images").iterdir())
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        embedder, vectors = photo_embeddings(files, cache)
        zero_shot, ids = ZeroShot(embedder.embed_texts), [cache.file_sha256(file) for file in files]
        paths, embeddings = dict(zip(ids, files, strict=True)), dict(zip(ids, vectors, strict=True))
        inspector = Inspector(lambda image_id: paths[image_id].read_bytes(), cache)
        screener = Screener(inspector, lambda _: zero_shot.suspect_all(embeddings))
        rules = screening_rules(ScreeningConfig(), None)
        dropped = [each for each in screener.judge(map(Candidate, ids), rules) if each.reasons]
        reasons = Counter(str(each.reasons[0]) for each in dropped)
        cues = [repr(inspector.ocr_text(each.image_id).text)[:100] for each in dropped if "time_cue" in each.reasons]
        figure("Photos dropped", f"{len(dropped)}/{len(ids)}, by first reason {dict(reasons)}", *cues)
        _contact_sheet(
            [(paths[each.image_id], each.reasons[0]) for each in sorted(dropped, key=lambda each: each.reasons)]
        )

        clean = [paths[image_id] for image_id in ids if not has_time_cue(inspector.ocr_text(image_id).lines)]
        signs = [
            drawings.stamp(decode(rng.choice(clean).read_bytes()), text, rng, 22) for text in drawings.HARMLESS * 4
        ]
        figure(
            "Harmless signs kept", f"{sum(not has_time_cue(reader.read(sign).lines) for sign in signs)}/{len(signs)}"
        )
    planted = [drawings.selectively_colored(decode(file.read_bytes()), rng) for file in rng.sample(files, 300)]
    figure("Gray photos with one part in color dropped", f"{sum(measure_color(p).is_monochrome for p in planted)}/300")
    for draw in (drawings.icon, drawings.logo, drawings.chart, drawings.screenshot):
        drawn = embedder.tower.embed([embedder.tower.prepare(draw(random.Random(seed))) for seed in range(100, 120)])
        figure(
            f"Drawn {draw.__name__}s dropped",
            f"{sum('not_a_photo' in zero_shot.suspicions(each) for each in drawn)}/20",
        )


def _contact_sheet(dropped: list) -> None:
    sheet = Image.new("RGB", (_TILE * _COLUMNS, _TILE * (len(dropped) // _COLUMNS + 1)), "white")
    for number, (file, reason) in enumerate(dropped):
        x, y = number % _COLUMNS * _TILE, number // _COLUMNS * _TILE
        sheet.paste(shrink(decode(file.read_bytes()), _TILE - 14), (x, y + 12))
        ImageDraw.Draw(sheet).text((x, y), reason, "red")
    sheet.save(SCRATCH / "dropped.png")
    figure("To judge them, look at", str(SCRATCH / "dropped.png"))
