"""Generated time-lapses and Z stacks, with their truth, for tests and benchmarks of linking."""

import cv2
import numpy as np
from scipy import ndimage


def moving_cells(seed, frames=30, side=200, count=12, radius=11.0, speed=4.0):
    """Discs that wander, jostle, divide, and vanish for a frame or two.

    Returns the frames, the truth, and each daughter's mother.
    """
    random = np.random.default_rng(seed)
    columns = int(np.ceil(np.sqrt(count)))
    grid = (np.array(np.divmod(np.arange(count), columns)).T + 0.5) * side / columns
    cells = [
        _cell(random, at + 1, place, radius * random.uniform(0.85, 1.15), speed)
        for at, place in enumerate(grid)
    ]
    truth, levels, parents = np.zeros((frames, side, side), np.uint16), [], {}
    for frame in range(frames):
        for cell in list(cells):
            cell["age"] += 1
            cell["hidden"] = max(cell["hidden"] - 1, -9)
            is_settled = cell["age"] > 4 and cell["hidden"] < -1 and frame < frames - 4
            if is_settled and cell["radius"] > 0.85 * radius and random.random() < 0.012:
                cells.remove(cell)
                angle = random.uniform(0, np.pi)
                for sign in (1, -1):
                    way = sign * np.array([np.sin(angle), np.cos(angle)])
                    number = count + len(parents) + 1
                    place = cell["place"] + 0.8 * cell["radius"] * way
                    cells.append(_cell(random, number, place, 0.75 * cell["radius"], speed))
                    cells[-1] |= {"velocity": way * speed / 2, "level": cell["level"]}
                    parents[number] = cell["number"]
            elif is_settled and random.random() < 0.02:
                cell["hidden"] = random.integers(1, 3)
        _jostle(cells, side)
        levels.append(_draw(cells, truth[frame]))
        for cell in cells:
            cell["velocity"] = 0.9 * cell["velocity"] + random.normal(0, 0.3 * speed, 2)
            cell["place"] = cell["place"] + cell["velocity"]
    pictures = ndimage.gaussian_filter(np.array(levels), (0, 0.8, 0.8))
    return _with_noise(random, pictures, 4), truth, parents


def _cell(random, number, place, radius, speed):
    velocity, level = random.normal(0, 0.7 * speed, 2), random.uniform(110, 220)
    fixed = {"number": number, "radius": radius, "level": level}
    return fixed | {"place": place, "velocity": velocity, "age": 0, "hidden": -9}


def _jostle(cells, side):
    """Push the cells apart until they only touch, and turn them back at the walls."""
    for _ in range(6):
        for at, cell in enumerate(cells):
            for other in cells[:at]:
                apart = cell["place"] - other["place"]
                distance = max(np.hypot(*apart), 1e-6)
                push = max(0.97 * (cell["radius"] + other["radius"]) - distance, 0) / 2
                cell["place"] = cell["place"] + push * apart / distance
                other["place"] = other["place"] - push * apart / distance
            inside = cell["place"].clip(cell["radius"], side - cell["radius"])
            cell["velocity"] = np.where(inside == cell["place"], cell["velocity"], 0)
            cell["place"] = inside


def _draw(cells, labels):
    rows, columns = np.indices(labels.shape)
    picture = np.full(labels.shape, 25.0)
    for cell in cells:
        reach = np.hypot(rows - cell["place"][0], columns - cell["place"][1]) / cell["radius"]
        inside = (reach < 1) & (cell["hidden"] <= 0)
        labels[inside] = cell["number"]
        picture[inside] = cell["level"] * (1 - 0.3 * reach[inside] ** 2)
    return picture


def packed_nuclei(seed, shape=(30, 72, 72), radius=7.0, z_step=1.0, noise=10.0):
    """Ellipsoids that touch and cross the borders, blurred more along Z. Also gives the truth."""
    random = np.random.default_rng(seed)
    steps = np.array([z_step, 1, 1])
    grid = np.moveaxis(np.indices(shape), 0, -1) * steps
    truth, nearest, placed = np.zeros(shape, np.uint16), np.ones(shape), []
    for _ in range(int(np.prod(shape) * z_step / radius**3 * 2)):
        centre, size = random.uniform(0, shape * steps), radius * random.uniform(0.8, 1.2)
        if all(np.linalg.norm(centre - at) > 0.9 * (size + other) for at, other in placed):
            placed.append((centre, size))
            turn, _ = np.linalg.qr(random.normal(size=(3, 3)))
            axes = size * random.uniform(0.8, 1.2, 3)
            reach = np.linalg.norm((grid - centre) @ turn / axes, axis=-1)
            truth[reach < nearest] = len(placed)
            nearest = np.minimum(reach, nearest)
    levels = np.append(0, random.uniform(25, 130, len(placed)))
    texture = ndimage.gaussian_filter(random.normal(size=shape), 1.5 / steps)
    light = levels[truth] * (1 + 0.15 * texture / texture.std()) * (1 - 0.2 * nearest**2)
    blurred = ndimage.gaussian_filter(light, np.array([2.5, 1.2, 1.2]) / steps)
    haze = ndimage.gaussian_filter(light, np.array([8, 5, 5]) / steps)
    return _with_noise(random, 30 + blurred + 0.5 * haze, noise), truth


def fixed_camera(picture, frames, noise=3.0, seed=0):
    """One picture, with new sensor noise in each frame."""
    random = np.random.default_rng(seed)
    return np.array([_with_noise(random, picture, noise) for _ in range(frames)])


def write_clip(path, frames, codec="mp4v", rate=25):
    """From RGB or grey frames."""
    writer = None
    for frame in frames:
        four_letters, size = cv2.VideoWriter_fourcc(*codec), frame.shape[1::-1]
        writer = writer or cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, four_letters, rate, size)
        to_bgr = cv2.COLOR_GRAY2BGR if frame.ndim == 2 else cv2.COLOR_RGB2BGR
        writer.write(cv2.cvtColor(frame, to_bgr))
    writer.release()
    return path


def _with_noise(random, levels, sigma):
    return np.rint(levels + random.normal(0, sigma, levels.shape)).clip(0, 255).astype(np.uint8)
