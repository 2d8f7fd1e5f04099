"""Videos that the tests write themselves, with the real libraries."""

from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import visual_explica as ve
from benchmarks.made_up_videos import write_cues, write_video
from tests.support.chat import MODEL, completion
from tests.support.commands import status
from tests.support.pictures import photo, write_csv
from tests.support.workspaces import (
    ASTRONAUT,
    CAT,
    COFFEE,
    PAGODA,
    ROCKET,
    log_answers,
    open_offers,
    readable_text,
    stored,
)
from visual_explica.core.errors import InputError
from visual_explica.recipes.explica.picture_cells import PictureCell
from visual_explica.video.cues import read_cues
from visual_explica.video.files import UnusableVideoError, open_video
from visual_explica.video.frames import good_frames, scene_box

SIZE = (480, 320)


def scene(name):
    return ImageOps.fit(photo(name), SIZE)


def panning(name, count=20):
    wide = ImageOps.fit(photo(name), (SIZE[0] + 6 * count, SIZE[1]))
    return [wide.crop((6 * step, 0, 6 * step + SIZE[0], SIZE[1])) for step in range(count)]


def first_frame(path, at=0):
    with open_video(path) as video:
        [(_, image)] = video.frames_at([at])
    return image


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other.resize(one.size), float)).mean()


@pytest.mark.parametrize(
    ("fragment", "times"),
    [("12.5", (12.5, None)), ("10,14", (10, 14)), ("npt:00:01:10,1:15.5", (70, 75.5)), (",4", (0, 4))],
)
def test_a_cell_names_a_frame_or_a_stretch(tmp_path, fragment, times):
    assert PictureCell.parse(f"a#1.mp4#t={fragment}", tmp_path) == PictureCell(tmp_path / "a#1.mp4", *times)


@pytest.mark.parametrize("fragment", ["", "soon", "14,10", "-1", "3,"])
def test_a_cell_with_no_such_time_is_refused(tmp_path, fragment):
    with pytest.raises(InputError, match="names no time"):
        PictureCell.parse(f"a.mp4#t={fragment}", tmp_path)


def test_the_frame_at_a_time_is_the_one_on_the_screen_and_not_the_keyframe_before(tmp_path):
    path = write_video(tmp_path / "a.mp4", (Image.new("RGB", (64, 64), (level,) * 3) for level in range(0, 250, 2)))
    with open_video(path) as video:
        found = [(time, image.getpixel((9, 9))[0]) for time, image in video.frames_at([0.35, 0.39, 9.0, 12.45, 99])]
    assert [time for time, _ in found] == [0.3, 9.0, 12.4]
    assert [level for _, level in found] == pytest.approx([6, 180, 248], abs=3)


def test_a_phones_video_comes_out_upright_and_wide_pixels_come_out_square(tmp_path):
    upright = ImageOps.fit(photo("astronaut"), SIZE[::-1])
    on_its_side = write_video(tmp_path / "a.mov", [upright.rotate(90, expand=True)] * 3, rotation=-90)
    assert first_frame(on_its_side).size == upright.size
    assert difference(first_frame(on_its_side), upright) < 6
    squeezed = write_video(tmp_path / "b.mp4", [scene("coffee").resize((240, 320))] * 3, aspect=Fraction(2))
    assert first_frame(squeezed).size == SIZE


def test_hdr_comes_out_in_ordinary_colors(tmp_path):
    """The frame is made as ITU-R BT.2408 maps an ordinary picture into HLG."""
    original = ImageEnhance.Brightness(scene("flower")).enhance(0.75)
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    display = (np.asarray(original) / 255) ** 2.2 @ to_bt2020.T * 0.203 + 1e-9
    light = display * (display @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
    signal = np.where(light <= 1 / 12, np.sqrt(3 * light), 0.17883 * np.log(np.abs(12 * light - 0.28467)) + 0.55991)
    luma = signal @ [0.2627, 0.678, 0.0593]
    planes = [
        64 + 876 * luma,
        512 + 896 * (signal[..., 2] - luma) / 1.8814,
        512 + 896 * (signal[..., 0] - luma) / 1.4746,
    ]
    frame = av.VideoFrame(*SIZE, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(np.pad(values, ((0, 0), (0, plane.line_size // 2 - SIZE[0]))).round().astype("<u2").tobytes())
    with av.open(str(tmp_path / "hdr.mkv"), "w") as container:
        tags = {"color_trc": "arib-std-b67", "color_primaries": "bt2020", "colorspace": "bt2020nc"}
        stream = container.add_stream("ffv1", 10, tags, width=SIZE[0], height=SIZE[1], pix_fmt="yuv444p10le")
        container.mux([*stream.encode(frame), *stream.encode()])
    assert difference(first_frame(tmp_path / "hdr.mkv"), original) < 3
    assert difference(Image.fromarray((255 * signal).astype(np.uint8)), original) > 8


def test_no_black_faded_blurred_or_title_frame_is_offered(tmp_path):
    title = Image.new("RGB", SIZE, "navy")
    ImageDraw.Draw(title).text((150, 140), "Part two", font_size=40)
    sharp = panning("chelsea")
    faded = ImageEnhance.Brightness(sharp[0]).enhance(0.5)
    blurred = sharp[9].filter(ImageFilter.GaussianBlur(3))
    images = [Image.new("RGB", SIZE), title, faded, sharp[3], blurred, sharp[10], sharp[19], sharp[19], sharp[19]]
    with open_video(write_video(tmp_path / "a.mp4", images, rate=1)) as video:
        seconds = [frame.seconds for frame in good_frames(video, 0, 9, None)]
    assert len(seconds) == 3
    assert set(seconds) <= {3, 5, 6, 7, 8}


def test_black_bars_and_a_progress_bar_are_cropped_and_a_plain_video_is_not(tmp_path):
    images = [*panning("chelsea"), *panning("coffee"), *panning("china")]
    with open_video(write_video(tmp_path / "plain.mp4", images)) as video:
        assert scene_box(video) == (0, 0, *SIZE)
    framed = [ImageOps.expand(image, (40, 0)) for image in images]
    for number, image in enumerate(framed):
        ImageDraw.Draw(image).rectangle((0, 306, image.width, 311), "gray")
        ImageDraw.Draw(image).rectangle((0, 306, image.width * number / len(framed), 311), "yellow")
    with open_video(write_video(tmp_path / "framed.mp4", framed)) as video:
        left, top, right, bottom = scene_box(video)
    assert (left, top, right) == pytest.approx((40, 0, 520), abs=2)
    assert 290 < bottom <= 306


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", "\ufeff1\r\n00:00:00,000 --> 00:00:01,000\r\n[Music]\r\n\r\n2\r\n00:00:01,000 --> 00:00:02,000\r\n"
         "COOK: <i>She cracks</i>\r\n\r\n3\r\n00:00:02,000 --> 00:00:03,000\r\nan egg.\r\n\r\n"
         "4\r\n00:00:04,000 --> 00:00:05,000\r\n- Salt & pepper go in.\r\n"),
        ("a.en.vtt", "WEBVTT\n\nNOTE a remark\n\nfirst\n00:01.000 --> 00:03.000 align:start\n"
         "<v Cook>She<00:00:01.500><c> cracks</c> an egg.\n\n00:03.000 --> 00:04.000\nShe cracks an egg.\n\n"
         "second\n00:04.000 --> 00:05.000\nShe cracks an egg.\nSalt &amp; pepper go in.\n\nNOTE the end\n"),
    ],
)  # fmt: skip
def test_subtitles_give_their_sentences_once_and_whole(tmp_path, name, text):
    video = write_video(tmp_path / "a.mp4", panning("coffee", 3))
    (tmp_path / name).write_bytes(text.encode())
    write_cues(tmp_path / "a.de.vtt", [(0, 1, "Nein."), (1, 2, "Doch.")])
    cues = [(cue.start, cue.end, cue.text) for cue in read_cues(video, "en")]
    assert cues == [(1, 3, "She cracks an egg."), (4, 5, "Salt & pepper go in.")]


def test_chapters_stand_in_for_subtitles(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 1, width=64, height=64)
        chapter = {"time_base": Fraction(1, 1000)}
        container.set_chapters(
            [
                chapter
                | {"id": number, "start": 1000 * number, "end": 1000 * number + 900, "metadata": {"title": title}}
                for number, title in enumerate(("Mixing", "Baking"), 1)
            ]
        )
        container.mux([*stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 64)))), *stream.encode()])
    assert [(cue.start, cue.text) for cue in read_cues(tmp_path / "a.mkv", "en")] == [(1, "Mixing"), (2, "Baking")]


def test_a_playlist_under_a_videos_name_is_not_followed(tmp_path):
    write_video(tmp_path / "private.mp4", panning("coffee", 3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(UnusableVideoError):
        first_frame(tmp_path / "a.mp4")


@pytest.fixture
def videos(tmp_path):
    """The last two cues show the same still picture."""
    folder = tmp_path / "videos"
    images = [*panning("chelsea"), *panning("coffee"), *[scene("astronaut")] * 40]
    write_video(folder / "my day.mp4", images)
    write_cues(folder / "my day.vtt", [(0, 2, CAT), (2, 4, f"Then {COFFEE}"), (4, 6, ASTRONAUT), (6, 8, ROCKET)])
    write_video(folder / "silent.mp4", images[:3])
    (folder / "broken.mp4").write_bytes(b"not a video")
    write_csv(folder / "metadata.csv", [("file_name", "license", "author"), ("my day.mp4", "CC BY 4.0", "The lab")])
    return folder


@pytest.mark.slow
def test_people_pick_among_a_stretchs_frames_and_only_those_are_released(videos, tmp_path):
    workspace = tmp_path / "ws"
    built = ve.build(workspace, pairs=videos)
    assert "broken.mp4 is left out: it is damaged" in str(built)
    assert "silent.mp4 is left out: it has no chapters" in str(built)
    assert built.details["exclusions"] == {"no_frame": 1}
    offers = open_offers(workspace)
    assert sorted(len(offer.offered) for offer in offers.values()) == [1, 3, 3]

    log_answers(workspace, dict.fromkeys(offers, 0))
    (videos / "my day.mp4").touch()
    built = ve.build(workspace)
    assert "Steps in videos: 3 of 4 have a usable frame. For " in str(built)
    ve.verify(built.release_path)
    images = pd.read_parquet(built.release_path / "images.parquet").sort_values("seconds")
    assert ([time // 2 for time in images.seconds], set(images.author)) == ([0, 1, 2], {"The lab"})
    assert images.changes.str.startswith("taken from a video").all()
    assert "my day" not in readable_text(built.release_path)
    assert not [one for one in stored(workspace, "pictures").values() if one["origin"] != "supplied"]


@pytest.mark.slow
def test_a_draft_keeps_overlapping_stretches_in_order_and_outlives_its_video(videos, tmp_path):
    rows = [
        ("s", 1, COFFEE, "my day.mp4#t=0,4"),
        ("s", 2, CAT, "my day.mp4#t=0.5,4"),
        ("s", 3, ROCKET, "my day.mp4#t=7"),
    ]
    table = write_csv(videos / "steps.csv", [("sequence", "step", "sentence", "image"), *rows])
    built = ve.build(tmp_path / "ws", pairs=table, review="auto")
    seconds = pd.read_parquet(built.release_path / "images.parquet").set_index("image_id").seconds
    items = pd.read_parquet(built.release_path / "data/default").query("connective == 'then'")
    assert (len(items), seconds.max()) == (2, 7)
    assert all(seconds[item.image_a_id] < seconds[item.image_b_id] for item in items.itertuples())
    assert "frame at 0:07.0" in built.report_path.read_text()
    (videos / "my day.mp4").unlink()
    assert ve.build(tmp_path / "ws").release_path == built.release_path


@pytest.mark.slow
def test_no_frame_with_a_burned_in_subtitle_or_clock_is_offered(tmp_path):
    images = [*panning("chelsea"), *panning("coffee"), *panning("rocket"), *panning("china")]
    font = {"font_size": 22, "stroke_width": 2, "stroke_fill": "black"}
    for image in images[40:60]:
        ImageDraw.Draw(image).text((240, 290), "and that is how it all began", "white", anchor="mm", **font)
    for number, image in enumerate(images[60:]):
        ImageDraw.Draw(image).text((370, 10), f"14:32:{number:02}", "white", **font)
    write_video(tmp_path / "videos/a.mp4", images)
    write_cues(tmp_path / "videos/a.vtt", [(0, 2, CAT), (2, 4, COFFEE), (4, 6, ROCKET), (6, 8, PAGODA)])
    write_csv(tmp_path / "videos/metadata.csv", [("file_name", "license"), ("a.mp4", "CC0")])
    built = ve.build(tmp_path / "ws", pairs=tmp_path / "videos", review="auto")
    assert (built.details["pairs"]["ready"], built.details["exclusions"]) == (1, {"no_frame": 2})
    assert pd.read_parquet(built.release_path / "images.parquet").seconds.max() < 4


def test_a_judge_sees_the_frames_and_its_refusal_leaves_a_step_without(videos, tmp_path, chat):
    chat.answer = lambda request: completion("No" if "astronaut" in str(request["messages"]) else "Yes")
    built = ve.build(tmp_path / "ws", pairs=videos, review="auto", settings={"judge.model": MODEL})
    assert all("data:image/jpeg" in str(request) for request in chat.requests)
    assert (built.details["pairs"]["ready"], built.details["exclusions"]) == (1, {"no_frame": 2})


def test_an_annotator_picks_a_frame_in_label_studio(videos, tmp_path, lead):
    workspace = tmp_path / "ws"
    ve.build(workspace, pairs=videos)
    tasks = lead.tasks(workspace)
    assert {task["data"]["sentence"] for task in tasks} <= {CAT, COFFEE, ASTRONAUT}
    while status(workspace)["pairs"]["pending"]:
        unanswered = [task for task in lead.tasks(workspace) if not task["annotations"]]
        assert unanswered
        for task in unanswered:
            lead.answer(task, 0)
        built = ve.build(workspace)
    images = pd.read_parquet(built.release_path / "images.parquet")
    assert (len(images), set(images.selected_by), images.seconds.notna().all()) == (3, {"human"}, True)
