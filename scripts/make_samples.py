"""Write the sample images: `python scripts/make_samples.py [FOLDER]`. Needs scikit-image.

Their sources and terms are in docs/development.md.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import tifffile
from numpy.typing import NDArray
from skimage import data

JPEG_QUALITY = 92


def shapes(random: np.random.Generator) -> NDArray[np.uint8]:
    """Five flat shapes on a shaded background, with a little noise."""
    scene = np.empty((200, 300, 3), np.uint8)
    scene[:] = np.linspace((200, 210, 225), (235, 230, 215), 300)
    cv2.circle(scene, (70, 65), 45, (200, 60, 50), cv2.FILLED)
    cv2.rectangle(scene, (95, 75), (190, 135), (50, 110, 180), cv2.FILLED)
    cv2.fillPoly(scene, [np.array([(205, 100), (285, 100), (245, 20)])], (60, 150, 80))
    cv2.circle(scene, (245, 150), 28, (230, 170, 40), 14)
    cv2.line(scene, (20, 180), (180, 160), (70, 60, 90), 4)
    return np.clip(random.normal(scene, 2).round(), 0, 255).astype(np.uint8)


def nuclei(random: np.random.Generator) -> NDArray[np.uint16]:
    """Twenty blurred ellipses on a dark field, as a 12-bit camera with shot noise records them."""
    photons = np.full((224, 280), 40, np.float32)
    for row, column in np.ndindex(4, 5):
        centre = np.array([column, row]) * 56 + 28 + random.uniform(-8, 8, 2)
        axes = random.uniform((24, 18), (36, 26))
        ellipse = (centre.tolist(), axes.tolist(), random.uniform(0, 180))
        cv2.ellipse(photons, ellipse, random.uniform(400, 1200), cv2.FILLED)
    return (100 + 2 * random.poisson(cv2.GaussianBlur(photons, (0, 0), 1))).astype(np.uint16)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    photographs = {
        "astronaut.jpg": data.astronaut(),
        "coffee.jpg": data.coffee(),
        "rocket.jpg": data.rocket(),
        "tissue.jpg": data.immunohistochemistry(),
    }
    for name, pixels in photographs.items():
        PIL.Image.fromarray(pixels).save(folder / name, quality=JPEG_QUALITY)
    random = np.random.default_rng(0)
    drawings = {"cell.png": data.cell(), "coins.png": data.coins(), "shapes.png": shapes(random)}
    for name, pixels in drawings.items():
        PIL.Image.fromarray(pixels).save(folder / name, optimize=True)
    tifffile.imwrite(
        folder / "nuclei.tif",
        nuclei(random),
        imagej=True,
        resolution=(2, 2),
        metadata={"unit": "um"},
        compression="zlib",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "sample_images")
