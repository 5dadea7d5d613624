"""Write the walk-through's images and outlines, run its commands, and show their results."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

from scripts.reproduce.page import fill_in

ROOT = Path(__file__).parent.parent
PAGE, SAMPLES, PICTURES = ROOT / "docs/teaching.md", ROOT / "docs/teaching", ROOT / "docs/images"
SIDE, CELLS, OUTLINED = 360, 44, 20
CLASS_COLOURS = {"healthy": (60, 150, 30), "infected": (0, 110, 255), "background": (200, 90, 0)}


def smear(seed):
    """Cells with a nucleus, a third of them infected, among dirt. Returns BGR pixels and shapes."""
    rng, image = np.random.default_rng(seed), np.full((SIDE, SIDE, 3), (232, 228, 236), np.uint8)
    centres, cells, dirt = [], [], []
    while len(centres) < CELLS + 14:
        centre = rng.integers(20, SIDE - 20, 2)
        if all(np.hypot(*(centre - other)) > 34 for other in centres):
            centres.append(centre)
    for number, centre in enumerate(centres[:CELLS]):
        name, axes = "healthy" if number % 3 else "infected", rng.integers(15, 20, 2).tolist()
        ring = cv2.ellipse2Poly(centre.tolist(), axes, int(rng.integers(180)), 0, 360, 15)
        tint = (178, 168, 226) if name == "healthy" else (206, 160, 190)
        cv2.fillPoly(image, [ring], (tint + rng.normal(0, 4, 3)).tolist(), cv2.LINE_AA)
        cv2.polylines(image, [ring], True, (165, 140, 190), 1, cv2.LINE_AA)
        nucleus = (centre + rng.integers(-5, 6, 2)).tolist()
        cv2.circle(image, nucleus, int(rng.integers(6, 9)), (130, 50, 90), -1, cv2.LINE_AA)
        cells.append({"label": name, "shape_type": "polygon", "points": (ring + 0.5).tolist()})
    for centre in centres[CELLS:]:
        ring = cv2.convexHull(np.int32(centre + rng.integers(-11, 12, (9, 2))))
        cv2.fillPoly(image, [ring], (120, 150, 160), cv2.LINE_AA)
        line = [(centre - 5).tolist(), (centre + 5).tolist()]
        dirt.append({"label": "background", "shape_type": "line", "points": line})
    image = rng.normal(cv2.GaussianBlur(image, (0, 0), 0.8), 3)
    return np.uint8(image.clip(0, 255)), cells, dirt


def write_samples():
    SAMPLES.mkdir(exist_ok=True)
    for seed, name in enumerate("abc"):
        cv2.imwrite(str(SAMPLES / f"{name}.jpg"), smear(seed)[0], [cv2.IMWRITE_JPEG_QUALITY, 90])
    _, cells, dirt = smear(0)
    size = {"imagePath": "a.jpg", "imageData": None, "imageHeight": SIDE, "imageWidth": SIDE}
    shapes = cells[:OUTLINED] + dirt[:5]
    (SAMPLES / "a.json").write_text(json.dumps({"shapes": shapes, **size}) + "\n")
    return shapes


def commands():
    """The lines of the page's shell blocks."""
    return "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()


def as_block(text):
    return f"\n\n```text\n{text}```\n\n"


def captioned(panels):
    """Side by side, each under its caption."""
    framed = []
    for caption, picture in panels.items():
        frame = np.pad(picture, ((30, 4), (4, 4), (0, 0)), constant_values=255)
        cv2.putText(
            frame, caption, (6, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0,) * 3, 1, cv2.LINE_AA
        )
        framed.append(frame)
    return np.hstack(framed)


def draw_pictures(folder, shapes):
    """`folder` is where the commands ran."""
    drawn = cv2.imread(str(SAMPLES / "a.jpg"))
    for shape in shapes:
        cv2.polylines(drawn, [np.int32(shape["points"])], True, CLASS_COLOURS[shape["label"]], 2)
    before, after, classes = (
        cv2.imread(str(next(Path(folder, path).glob("b.*"))), cv2.IMREAD_UNCHANGED)
        for path in ("first/overlay", "out/overlay", "out/classes")
    )
    palette = np.uint8([(245, 245, 245), CLASS_COLOURS["healthy"], CLASS_COLOURS["infected"]])
    pictures = {
        "teaching-before": {"b.jpg, by default": before, "a.jpg, with what was drawn": drawn},
        "teaching-after": {"b.jpg, after training": after, "Its classes": palette[classes]},
    }
    for name, panels in pictures.items():
        cv2.imwrite(
            str(PICTURES / f"{name}.jpg"), captioned(panels), [cv2.IMWRITE_JPEG_QUALITY, 85]
        )


def main():
    shapes = write_samples()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SAMPLES, f"{folder}/docs/teaching")
        printed = [
            subprocess.check_output(command, shell=True, cwd=folder, text=True)
            for command in commands()
        ]
        draw_pictures(folder, shapes)
    scores, counts, _ = filter(None, printed)
    fill_in(PAGE, {"scores": as_block(scores), "counts": as_block(counts)})


if __name__ == "__main__":
    main()
