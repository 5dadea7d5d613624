"""Generated pages and screens: flat panels, and blocks of print too fine to part into letters."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

LETTERS = list("aaabcdeeeefghhiiklmnnooprrsstttuvwyAST1,.") + [" "] * 8
FINE = 3  # print is drawn this many times too large, and reduced as a scanner would


def paragraphs(rng, shape):
    """The ink's cover of each pixel, and a label for each block of lines."""
    size = float(np.exp(rng.uniform(np.log(3.5), np.log(17))))
    font, pitch = ImageFont.load_default(FINE * size), size * rng.uniform(1.1, 1.6)
    ink, blocks = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    top, left = rng.uniform(4, 30), rng.uniform(4, min(30, shape[1] / 4))
    while top + pitch < shape[0] - 4:
        sheet = Image.new("L", (FINE * shape[1], FINE * shape[0]))
        lines = min(rng.choice([1, 1, *range(2, 12)]), int((shape[0] - 4 - top) / pitch))
        for line in range(lines):
            share = rng.uniform(0.2, 1) if line == lines - 1 else rng.uniform(0.88, 1)
            words = "".join(rng.choice(LETTERS, int(share * (shape[1] - 2 * left) / size * 2.1)))
            place = (FINE * left, FINE * (top + line * pitch))
            ImageDraw.Draw(sheet).text(place, " ".join(words.split()), 255, font)
        cover = np.asarray(sheet.reduce(FINE), np.float32) / 255
        solid = np.ones((round(pitch), round(2 * size)), np.uint8)
        block = cv2.morphologyEx(np.uint8(cover > 0.15), cv2.MORPH_CLOSE, solid)
        blocks[cv2.dilate(block, np.ones((3, 3), np.uint8)) > 0] = blocks.max() + 1
        ink, top = np.maximum(ink, cover), top + pitch * (lines + rng.choice([1.5, 2, 3, 8]))
    return np.minimum(ink * rng.uniform(1, 1.8), 1), blocks


def layout(rng, shape):
    """A clean picture, and its labels."""
    image, labels = np.empty((*shape, 3)), np.zeros(shape, np.int32)
    image[:] = rng.choice([255, rng.uniform(190, 250), rng.uniform(15, 60)]) - rng.uniform(0, 9, 3)
    areas = [(0, 0, *shape)]
    while areas:
        top, left, height, width = areas.pop()
        view = np.s_[top : top + height, left : left + width]
        if height * width < labels.size and rng.random() < 0.7:
            ground = image[top, left].copy()
            step = np.exp(rng.uniform(np.log(9), np.log(200))) * rng.uniform(0.6, 1, 3)
            image[view] = (ground + np.sign(128 - ground.mean()) * step).clip(0, 255)
            labels[view] = labels.max() + 1
            if rng.random() < 0.3:
                corner = (left + width - 1, top + height - 1)
                cv2.rectangle(image, (left, top), corner, (rng.uniform(90, 200),) * 3)
        if min(height, width) > 70 and rng.random() < 0.65:
            areas += _parted(rng, top, left, height, width)
        elif min(height, width) > 20 and rng.random() < 0.7:
            ink, blocks = paragraphs(rng, (height, width))
            colour = rng.uniform(0, 70) if image[view].mean() > 128 else rng.uniform(200, 255)
            image[view] += ink[:, :, None] * (colour - image[view])
            labels[view] = np.where(blocks, blocks + labels.max(), labels[view])
    return image, labels


def _parted(rng, top, left, height, width):
    gap = int(rng.integers(6, 14))
    top, left, height, width = top + gap, left + gap, height - 2 * gap, width - 2 * gap
    if rng.random() < 0.6:
        cut = int(height * rng.uniform(0.3, 0.6))
        return [(top, left, cut, width), (top + cut + gap, left, height - cut - gap, width)]
    cut = int(width * rng.uniform(0.3, 0.6))
    return [(top, left, height, cut), (top, left + cut + gap, height, width - cut - gap)]
