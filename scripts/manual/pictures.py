"""Draw the pictures. A guide's is drawn from the `folder` in which its commands ran."""

import json

import cv2
import numpy as np
import pyogrio.raw
import tifffile

import segtool
from scripts.benchmark.peers import FELZENSZWALB, OPENCV, PEERS
from scripts.manual.examples import EXAMPLES
from scripts.manual.guides import DOCS, ROOT
from scripts.manual.teaching import SAMPLES, SIDE
from segtool.evaluation.boundaries import touches_another

PHOTOGRAPHS = ("coffee.jpg", "rocket.jpg", "astronaut.jpg")
FIELDS = ("coins.png", "nuclei.tif")
HEIGHT, GAP = 230, 4
LINE = (0, 255, 255)
CLASS_COLOURS = {"healthy": (30, 150, 60), "infected": (255, 110, 0), "background": (0, 90, 200)}


def read(name):
    """A sample image in 8-bit RGB, so that every method gets the same pixels."""
    image = cv2.imread(ROOT / "sample_images" / name, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if image.dtype == np.uint8:
        return image
    return cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def output(folder, name):
    """The file of one output kind that belongs to the image `name`, as it is stored."""
    (path,) = folder.glob(f"{name}.*")
    return (
        tifffile.imread(path) if path.suffix == ".tif" else cv2.imread(path, cv2.IMREAD_UNCHANGED)
    )


def panel(image, text, labels=None, height=HEIGHT):
    """`image` under its caption, with the boundaries of `labels`."""
    size = (round(height * image.shape[1] / image.shape[0]), height)
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    if labels is not None:
        shown = cv2.resize(labels.astype(np.int32), size, interpolation=cv2.INTER_NEAREST_EXACT)
        picture[touches_another(shown)] = LINE
    picture = cv2.copyMakeBorder(picture, 24, 0, 0, GAP, cv2.BORDER_CONSTANT, value=(255,) * 3)
    return write(picture, text, (2, 18), (0, 0, 0))


def write(picture, text, place, colour):
    return cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)


def split(image, title, labels, height=HEIGHT):
    count = len(np.unique(labels))
    return panel(image, f"{title}: {count} region{'s' * (count > 1)}", labels, height)


def counted(image, title, objects, height=HEIGHT):
    dimmed = np.where(objects[:, :, None] > 0, image, image // 2)
    return panel(
        dimmed, f"{title}: {np.count_nonzero(np.unique(objects))} objects", objects, height
    )


def save(name, *rows):
    picture = np.vstack([np.hstack(row) for row in rows])
    colour = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    cv2.imwrite(
        DOCS / "images" / name, picture[:, :, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82, *colour]
    )


def draw_overview(folder):
    photograph = PHOTOGRAPHS[0]
    regions = split(read(photograph), photograph, output(folder / "out/labels", photograph))
    fields = [
        counted(read(name), name, output(folder / "counted/objects", name)) for name in FIELDS
    ]
    save("overview.jpg", [*fields, regions])


def draw_counting(folder):
    objects = folder / "counted/objects"
    save("counting.jpg", [counted(read(name), name, output(objects, name), 340) for name in FIELDS])


def draw_photographs(folder):
    def row(title, run):
        return [split(read(n), title, output(folder / run / "labels", n)) for n in PHOTOGRAPHS]

    save("photographs.jpg", row("default", "photos"), row("deep", "photos-deep"))


def draw_land(folder):
    colours = np.ascontiguousarray(tifffile.imread(EXAMPLES / "farm.tif")[:, :, :3])
    labels = tifffile.imread(folder / "land/labels/farm.tif.tif")
    (chosen,) = pyogrio.raw.read(folder / "green.gpkg", columns=["label"])[3]
    green = np.where(np.isin(labels, chosen)[:, :, None], colours, np.uint8(240))
    panels = [
        panel(colours, "farm.tif", height=300),
        split(colours, "landcover", labels, 300),
        panel(green, "green.gpkg", height=300),
    ]
    save("remote-sensing.jpg", panels)


def draw_tracks(folder):
    linked, panels = tifffile.imread(folder / "tracks/linked/cells.mp4.tif"), []
    clip = cv2.VideoCapture(EXAMPLES / "cells.mp4")
    frames = [clip.read()[1] for _ in linked]
    for time in np.linspace(0, len(linked) - 1, 4, dtype=int):
        frame = cv2.resize(frames[time] // 2, (HEIGHT, HEIGHT))
        for track in np.unique(linked[time])[1:]:
            row, column = np.argwhere(linked[time] == track).mean(axis=0) * HEIGHT / len(linked[0])
            text = str(track)
            write(frame, text, (int(column) - 5 * len(text), int(row) + 5), (255, 255, 255))
        panels.append(panel(frame, f"Frame {time}", linked[time]))
    save("video.jpg", panels)


def draw_teaching(folder):
    drawn, other = (cv2.imread(SAMPLES / name, cv2.IMREAD_COLOR_RGB) for name in ("a.jpg", "b.jpg"))
    for shape in json.loads((SAMPLES / "a.json").read_text())["shapes"]:
        cv2.polylines(drawn, [np.int32(shape["points"])], True, CLASS_COLOURS[shape["label"]], 2)
    before, after, classes = (
        output(folder / kind, "b.jpg") for kind in ("first/labels", "out/labels", "out/classes")
    )
    palette = np.uint8([(245, 245, 245), CLASS_COLOURS["healthy"], CLASS_COLOURS["infected"]])
    save(
        "teaching-before.jpg",
        [split(other, "b.jpg", before, SIDE), panel(drawn, "What was drawn on a.jpg", height=SIDE)],
    )
    taught = counted(other, "b.jpg", after * (classes > 0), SIDE)
    save("teaching-after.jpg", [taught, panel(palette[classes], "Its classes", height=SIDE)])


def draw_comparison():
    methods = {
        "segtool": lambda image: segtool.segment(image).labels,
        "OpenCV": PEERS[OPENCV],
        "scikit-image": PEERS[FELZENSZWALB],
    }
    images = [read(name) for name in PHOTOGRAPHS + FIELDS]
    rows = ([split(each, title, run(each)) for each in images] for title, run in methods.items())
    save("comparison.jpg", *rows)
