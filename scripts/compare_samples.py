"""Draw the README's pictures: `python -m scripts.compare_samples`."""

import cv2
import numpy as np

import segtool
from scripts.benchmark.peers import FELZENSZWALB, OPENCV, PEERS
from scripts.reproduce.study import ROOT
from segtool.evaluation.boundaries import touches_another

SAMPLES = ("coffee.jpg", "rocket.jpg", "astronaut.jpg", "coins.png", "nuclei.tif")
METHODS = {
    "segtool": lambda image: segtool.segment(image).labels,
    "OpenCV": PEERS[OPENCV],
    "scikit-image": PEERS[FELZENSZWALB],
}
HEIGHT, GAP = 230, 4


def read(name):
    """Every method gets the same 8-bit pixels."""
    image = cv2.imread(
        str(ROOT / "sample_images" / name), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    )
    if image.dtype == np.uint8:
        return image
    return cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def panel(image, labels, text, height=HEIGHT):
    outlined = image.copy()
    line = cv2.dilate(touches_another(labels).view(np.uint8), np.ones((2, 2), np.uint8))
    outlined[line > 0] = (0, 255, 255)
    size = (round(height * image.shape[1] / image.shape[0]), height)
    picture = cv2.resize(outlined, size, interpolation=cv2.INTER_AREA)
    picture = cv2.copyMakeBorder(picture, 24, 0, 0, GAP, cv2.BORDER_CONSTANT, value=(255,) * 3)
    return cv2.putText(
        picture, text, (2, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA
    )


def compared(image, method, title):
    labels = method(image)
    return panel(image, labels, f"{title}: {len(np.unique(labels))}")


def counted(name, height=340):
    image = read(name)
    objects = segtool.segment(image, "objects").objects
    dimmed = np.where(objects[:, :, None] > 0, image, image // 2)
    return panel(dimmed, objects, f"{name}: {len(np.unique(objects)) - 1} objects", height)


def save(name, picture):
    cv2.imwrite(
        str(ROOT / "docs/images" / name), picture[:, :, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88]
    )


def main():
    save("counting.jpg", np.hstack([counted("coins.png"), counted("nuclei.tif")]))
    images = [read(name) for name in SAMPLES]
    rows = [
        np.hstack([compared(image, method, title) for image in images])
        for title, method in METHODS.items()
    ]
    save("comparison.jpg", np.vstack(rows))


if __name__ == "__main__":
    main()
