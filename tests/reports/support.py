"""Runs whose regions are known: flat boxes on a flat ground, which any method finds exactly."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

from segtool.cli import main

EXACT = ("-j1", "-p", "graph", "--set", "graph.sigma=0", "--min-size", 1)


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output


def boxes(shape, *places, values=None, ground=40):
    """Each place is top, left, height and width."""
    image = np.full(shape, ground, np.uint8)
    for at, (top, left, height, width) in enumerate(places):
        image[top : top + height, left : left + width] = values[at] if values else 200
    return image


def save(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(cv2.imencode(".png", image)[1].tobytes())


def edit_record(out, name, **fields):
    path = Path(out, f"records/{name}.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def judge_background(out):
    """Record that each plane's first region is its background, whatever a model would say."""
    for path in Path(out, "records").rglob("*.json"):
        record = json.loads(path.read_text())
        objects = [count - 1 for count in record["regions"]]
        edit_record(out, record["name"], objects=objects, background=[[1]] * len(objects))


def data_text(out):
    page = Path(out, "report/index.html").read_text()
    return re.search(r'application/json">(.*?)</script>', page)[1]


def results(out):
    """What the page says of each image, under its first setting."""
    return {image["name"]: image["results"][0] for image in json.loads(data_text(out))["images"]}
