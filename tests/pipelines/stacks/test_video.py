import base64
import io
import os
import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

from scripts.moving_scenes import fixed_camera, write_clip
from segtool.errors import ImageError
from segtool.images import stacks
from segtool.images.read import open_image, read_image
from segtool.images.video_containers import has_blank_part
from segtool.outputs.video import write_webm
from segtool.profiles.load import load_profile
from tests.batch.support import finish, start, summary
from tests.pipelines.stacks.support import EXACT, command, sliding_box
from tests.reports.conftest import tab  # noqa: F401

CODECS = {"mp4": "mp4v", "mov": "mp4v", "avi": "MJPG", "mkv": "FFV1", "webm": "VP80"}


def read(path, **settings):
    overrides = {f"input.{key}": value for key, value in settings.items()}
    return read_image(path, load_profile("default", overrides).input)


def encode(path, frames, times=None, codec="libx264", **options):
    """H.264. Frames before time 0 are hidden by an edit list, as when a phone trims a clip."""
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, 25, width=frames.shape[2], height=frames.shape[1])
        for at, plane in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(plane, "gray")
            frame.pts = at
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", CODECS)
def test_a_clip_gives_its_frames_and_fails_wherever_it_is_cut(suffix):
    frames = np.stack([sliding_box(12), *[np.full((12, 32, 64), 40, np.uint8)] * 2], axis=-1)
    path = write_clip(Path(f"a.{suffix}"), frames, CODECS[suffix])
    clip, content = read(path), path.read_bytes()
    assert clip.header.plane_axes == (("T", 12),)
    assert clip.header.frame_interval == pytest.approx(0.04)
    assert np.abs(clip.pixels - frames.astype(int)).mean() < 4
    for share in (0.3, 0.6, 0.9, 0.99):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(ImageError, match="truncated"):
            read(path)


def test_a_live_recording_states_no_lengths_and_is_read_unless_it_is_cut():
    path = Path(encode("live.webm", sliding_box(12), codec="libvpx", live="1"))
    assert read(path).header.planes == 12
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ImageError, match="truncated"):
        read(path)


def test_a_trimmed_clip_has_only_the_frames_that_a_player_shows():
    clip = read(encode("trimmed.mp4", sliding_box(12), times=range(-5, 7)))
    assert np.abs(clip.pixels[..., 0] - sliding_box(12)[5:].astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", ["avi", "mkv", "webm"])
def test_a_clip_with_a_blank_stretch_fails_but_padding_after_its_end_is_harmless(suffix):
    frames = fixed_camera(sliding_box(1)[0], 60, noise=20)
    path = write_clip(Path(f"a.{suffix}"), frames, CODECS[suffix])
    content = path.read_bytes()
    for shares in ((0.5, 0.7), (0.5, 1)):
        start, stop = (int(share * len(content)) for share in shares)
        path.write_bytes(content[:start] + bytes(stop - start) + content[stop:])
        with pytest.raises(ImageError, match="damaged"):
            read(path)
    assert not has_blank_part(io.BytesIO(content + bytes(5000)))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_varying_rate_is_taken_at_its_mean_and_a_steady_one_is_not_rounded(suffix):
    clip = read(encode(f"a.{suffix}", sliding_box(6), times=[0, 1, 2, 10, 30, 50]))
    assert clip.header.frame_interval == pytest.approx(50 / 25 / 5)
    steady = write_clip(f"b.{suffix}", sliding_box(6), rate=30)
    assert read(steady).header.frame_interval == pytest.approx(1 / 30)


@pytest.mark.parametrize("is_bottom_up", [False, True])
def test_an_uncompressed_avi_is_upright_whichever_way_its_rows_run(is_bottom_up):
    frames = np.random.default_rng(0).integers(0, 256, (5, 32, 64, 3), np.uint8)
    with av.open("a.avi", "w") as file:
        stream = file.add_stream("rawvideo", 25, width=64, height=32)
        stream.codec_context.pix_fmt = "bgr24"
        for frame in frames[:, ::-1].copy() if is_bottom_up else frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
    content = bytearray(Path("a.avi").read_bytes())
    struct.pack_into("<i", content, content.index(b"strf") + 16, 32 if is_bottom_up else -32)
    Path("a.avi").write_bytes(content)
    assert np.array_equal(read("a.avi").pixels, frames)


def test_a_browser_plays_an_overlay_of_odd_size_and_seeks_in_it(tab):  # noqa: F811
    colours = [(8 * frame, 120, 240 - 8 * frame) for frame in range(30)]
    pictures = (np.full((33, 65, 3), colour, np.uint8) for colour in colours)
    write_webm(Path("a.webm"), pictures, (33, 65), interval=2)
    assert read("a.webm").pixels[:, 9, 9] == pytest.approx(np.array(colours), abs=6)
    page, _ = tab
    page.goto("about:blank")
    seen = page.evaluate(
        """async (address) => {
            const video = document.createElement("video");
            const event = (name) => new Promise((done, fail) => {
                video.addEventListener(name, done);
                video.onerror = () => fail(video.error.message);
            });
            video.src = address;
            await event("canplaythrough");
            video.currentTime = 41;
            await event("seeked");
            const canvas = document.createElement("canvas").getContext("2d");
            canvas.drawImage(video, 0, 0);
            const colour = canvas.getImageData(9, 9, 1, 1).data.slice(0, 3);
            return [video.videoHeight, video.videoWidth, video.duration, ...colour];
        }""",
        "data:video/webm;base64," + base64.b64encode(Path("a.webm").read_bytes()).decode(),
    )
    assert seen[:3] == [33, 65, 60]
    assert seen[3:] == pytest.approx(colours[20], abs=5)


def test_frames_are_right_in_any_order_and_under_any_name():
    name = os.fsdecode(b"concat:%d caf\xe9.mkv")
    shutil.move(write_clip("a.mkv", sliding_box(9), "FFV1"), name)
    with open_image(name, load_profile().input) as clip:
        for frame in (5, 2, 8, 8, 0):
            assert (clip.read(frame)[0][..., 0] == sliding_box(9)[frame]).all()


@pytest.mark.parametrize(
    ("setting", "chosen"),
    [
        ("2:9:3", [2, 5, 8]),
        (":2", [0, 1]),
        ("-2:", [10, 11]),
        (7, [7]),
        (-1, [11]),
        ("9:99", [9, 10, 11]),
    ],
)
def test_frames_are_chosen_as_by_a_slice(setting, chosen):
    clip = read(write_clip("a.mkv", sliding_box(12), "FFV1"), planes=setting)
    assert np.array_equal(clip.pixels[..., 0], sliding_box(12)[chosen])


def test_too_many_frames_and_none_are_refused(monkeypatch):
    monkeypatch.setattr(stacks, "MOST_PLANES", 10)
    path = write_clip("a.mkv", sliding_box(12), "FFV1")
    assert read(path, planes="::2").header.planes == 6
    with pytest.raises(ImageError, match="over 10 planes or frames"):
        read(path)
    with pytest.raises(ImageError, match="chooses none of its 12"):
        read(path, planes="12:")


@pytest.mark.parametrize("setting", ["1:2:0", "::-1", "1:2:3:4", "first", "1,2", "1.5"])
def test_what_is_no_slice_is_a_usage_error(setting):
    output = command("run", ".", "-o", "out", "--set", f"input.planes={setting}", status=2).output
    assert "'input.planes' must be" in output


def test_a_run_is_silent_fails_only_the_bad_clips_and_draws_a_video():
    Path("in").mkdir()
    content = write_clip(Path("in/a.mkv"), sliding_box(6), "FFV1", rate=10).read_bytes()
    Path("in/cut.mkv").write_bytes(content[: len(content) // 2])
    Path("in/unfinished.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat" + bytes(99))
    Path("in/song.m4a").write_bytes(b"\0\0\0\x10ftypM4A \0\0\0\0")
    errors = finish(start("in", "-o", "out", "-q", *EXACT), status=1).splitlines()
    assert [line.split(": ")[1] for line in sorted(errors)] == ["cut.mkv", "unfinished.mp4"]
    assert "truncated" in summary()["cut.mkv"]["error"]
    assert np.array_equal(tifffile.imread("out/labels/a.mkv.tif") == 2, sliding_box(6) == 200)
    overlay = read("out/overlay/a.mkv.webm")
    assert (overlay.header.planes, overlay.header.frame_interval) == (6, pytest.approx(0.1))
    yellow = overlay.pixels[..., 0].astype(int) - overlay.pixels[..., 2] > 30
    assert all(yellow[frame, 10:16, 2 + 3 * frame : 5 + 3 * frame].any() for frame in range(6))
    assert not yellow[:, 24:].any()
