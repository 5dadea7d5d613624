"""The generated pictures and outlines in docs/teaching."""

import json

import cv2
import numpy as np

from scripts.manual.guides import DOCS

SAMPLES = DOCS / "teaching"
SIDE, CELLS, OUTLINED = 360, 44, 20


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
