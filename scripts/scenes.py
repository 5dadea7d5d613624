"""Test scenes with a known answer, after the figures of Tan and Yung. No model is trained on them.

Each function returns an 8-bit image and its true labels.
"""

import cv2
import numpy as np


def _noisy(clean, sigma, seed):
    noise = np.random.default_rng(seed).normal(size=clean.shape) * sigma
    return np.rint(clean + noise).clip(0, 255).astype(np.uint8)


def three_noisy_regions(seed=0):
    """Fig. 13: constant regions, each with noise of its own strength."""
    truth = np.zeros((200, 240), np.int32)
    truth[40:160, 30:110] = 1
    cv2.circle(truth, (175, 100), 42, 2, -1)
    return _noisy(np.array([120, 55, 190])[truth], np.array([10, 6, 15])[truth], seed), truth + 1


def objects_under_ramp(seed=0):
    """Figs. 14 and 16: the light changes far more across the picture than between regions."""
    truth = np.zeros((200, 320), np.int32)
    truth[25:85, 25:110] = 1
    cv2.circle(truth, (250, 60), 36, 2, -1)
    truth[125:175, 60:270] = 3
    light = np.linspace(0.3, 1, truth.shape[1])
    return _noisy(np.array([160, 245, 90, 70])[truth] * light, 2, seed), truth + 1


def small_distinct_region(seed=0):
    """Fig. 7: a dot on a shaded ground, whose halves differ by more squared error than it does."""
    truth = np.zeros((200, 300), np.int32)
    cv2.circle(truth, (90, 100), 7, 1, -1)
    ground = np.linspace(90, 150, truth.shape[1])
    return _noisy(np.where(truth, 200, ground), 3, seed), truth + 1


def pure_noise(seed=0, sigma=15):
    truth = np.ones((200, 240), np.int32)
    return _noisy(128.0 * truth, sigma, seed), truth


def pure_ramp(seed=0):
    """A noiseless ramp at a random angle and slope."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:200, :240]
    angle = rng.integers(12) * np.pi / 6
    along = columns * np.cos(angle) + rows * np.sin(angle)
    ramp = 10 + rng.uniform(30, 235) * (along - along.min()) / np.ptp(along)
    return _noisy(ramp, 0, seed), np.ones(ramp.shape, np.int32)


def clear_sky(seed=0):
    """A blue gradient with a little sensor noise, saved as JPEG."""
    height = np.linspace(0, 1, 321)[:, None, None] * np.ones((1, 481, 1))
    sky = _noisy(np.array([70, 120, 205]) + height * np.array([90, 70, 30]), 1, seed)
    _, saved = cv2.imencode(".jpg", sky, [cv2.IMWRITE_JPEG_QUALITY, 80])
    return cv2.imdecode(saved, cv2.IMREAD_COLOR), np.ones(sky.shape[:2], np.int32)


def junction(seed=0):
    """Fig. 6: three regions that meet at the centre, at a random turn."""
    rows, columns = np.mgrid[-80:80, -80:80]
    turn = np.arctan2(rows, columns) + np.random.default_rng(seed).uniform(0, 2 * np.pi)
    truth = (turn % (2 * np.pi) // (2 * np.pi / 3)).astype(np.int32)
    return _noisy(np.array([50, 130, 210])[truth], 5, seed), truth + 1


def thin_line(width, seed=0):
    """A straight line of high contrast, dark for even seeds, at a random angle."""
    rows, columns = np.mgrid[-120:120, -120:120]
    angle = np.random.default_rng(seed).uniform(0, np.pi)
    along = columns * np.cos(angle) + rows * np.sin(angle)
    across = rows * np.cos(angle) - columns * np.sin(angle)
    truth = ((np.abs(across) < width / 2) & (np.abs(along) < 100)).astype(np.int32)
    return _noisy(np.array([40, 200] if seed % 2 else [200, 40])[truth], 4, seed), truth + 1


def many_objects(per_side=100, pitch=20, seed=0):
    """Discs on one background, which therefore has `per_side` squared neighbours."""
    cell = cv2.circle(np.zeros((pitch, pitch), np.int32), (pitch // 2,) * 2, pitch // 4, 1, -1)
    numbers = np.arange(1, per_side**2 + 1, dtype=np.int32).reshape(per_side, per_side)
    truth = np.kron(numbers, cell)
    return _noisy(np.where(truth, 180, 60), 4, seed), truth + 1


def plate_of_patches(seed=0, faintest=25):
    """96 equal patches under uneven light, from faint to bright."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((420, 600), np.int32)
    for patch in range(96):
        centre = (58 + 44 * (patch % 12), 56 + 44 * (patch // 12))
        cv2.circle(truth, centre, 14, patch + 1, -1)
    steps = np.append(0, rng.uniform(faintest, 130, 96))
    clean = cv2.GaussianBlur(70 + steps[truth], (0, 0), 1.5) * np.linspace(0.7, 1, 600)
    return _noisy(clean, 3, seed), truth + 1


def seeds_in_a_dish(seed=0, radius=3):
    """60 small seeds in a pale dish, on a rough bench with a scale bar."""
    rng = np.random.default_rng(seed)
    clean = rng.normal(90, 18, (640, 640))
    cv2.circle(clean, (320, 310), 290, 225, -1)
    cv2.rectangle(clean, (520, 615), (620, 621), 255, -1)
    truth = np.zeros(clean.shape, np.int32)
    for number, place in enumerate(rng.permutation(144)[:60], 1):
        centre = 150 + 30 * np.array(divmod(place, 12)) + rng.integers(-8, 9, 2)
        cv2.ellipse(
            truth, centre.tolist(), (radius + 1, radius), rng.uniform(0, 180), 0, 360, number, -1
        )
    return _noisy(cv2.GaussianBlur(np.where(truth, 95, clean), (0, 0), 0.7), 3, seed), truth + 1


def walled_cells(seed=0):
    """Cells that fill the field, alike but for the dark walls between them."""
    rng = np.random.default_rng(seed)
    centres = (np.mgrid[16:320:32, 16:320:32].reshape(2, -1).T + rng.uniform(-11, 11, (100, 2))).T
    rows, columns = np.mgrid[:320, :320][..., None]
    distances = np.hypot(rows - centres[0], columns - centres[1])
    nearest = np.sort(distances, axis=2)
    wall = np.exp(-(((nearest[:, :, 1] - nearest[:, :, 0]) / 3) ** 2))
    return _noisy(170 - 90 * wall, 9, seed), distances.argmin(axis=2).astype(np.int32) + 1


def _fractal(side, slope, rng):
    """Noise of unit variance, whose amplitude falls with this power of the frequency."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(rng.normal(size=(side, side))) / np.maximum(frequency, 0.01) ** slope
    field = np.fft.irfft2(spectrum, (side, side))
    return (field - field.mean()) / field.std()


def farmland(side, seed=0):
    """Fields of crops, soil and forest as Sentinel-2's four 10 m bands: 16 bits, and no truth."""
    rng = np.random.default_rng(seed)
    covers = np.array([[350, 650, 400, 4000], [900, 1200, 1600, 2400], [250, 400, 250, 2400]])
    centres = rng.random((side, side)) < 1 / 900
    _, fields = cv2.distanceTransformWithLabels(np.uint8(~centres), cv2.DIST_C, 3)
    spectra = rng.dirichlet([0.5] * len(covers), fields.max() + 1) @ covers
    land = spectra[fields] * (1 + 0.05 * _fractal(side, 1, rng))[..., None]
    return np.uint16(cv2.GaussianBlur(land, None, 0.7) + rng.normal(0, 12, land.shape))


def under_clouds(land, cover, seed=0):
    """A square scene under clouds of reflectance 0.6 to 1.1, and their opacity at each pixel."""
    rng = np.random.default_rng(seed)
    depth = _fractal(len(land), 1.9, rng)
    opacity = np.clip(1.5 * (depth - np.quantile(depth, 1 - cover)), 0, 1)
    cloud = 8500 + 1000 * _fractal(len(land), 1.4, rng).clip(-2.5, 2.5)
    return np.uint16(land + opacity[..., None] * (cloud[..., None] - land)), opacity


def inner_variance(image, labels):
    """The mean squared distance from a pixel to its region's mean, in the image's own units."""
    labels = labels.ravel()
    bands = image.reshape(len(labels), -1).T.astype(np.float64)
    areas = np.bincount(labels).clip(1)
    return sum(np.var(band - (np.bincount(labels, band) / areas)[labels]) for band in bands)


def relative_region_size(labels, part):
    """The mean region size in a part, over the whole's. A region counts by its share there."""
    shares = 1 / np.bincount(labels.ravel())[labels]
    return shares.mean() / shares[part].mean()
