"""How work is shared out, and between targets."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from segtool.batch import production
from segtool.batch.jobs import Job, Outcome
from segtool.batch.request import Request, Target
from segtool.batch.run import run_batch
from segtool.batch.schedule import run_all
from segtool.batch.targets import resolve
from segtool.images.limits import memory_if_held
from segtool.profiles.load import load_profile
from segtool.store.records import read_record, read_records
from segtool.store.sources import Source, SourceState
from tests.batch.support import contents, run
from tests.images.support import header_of


class CountingWorkers:
    """Finishes the oldest task whenever asked, and notes what ran together."""

    capacity, memory, isolates = 4, 1000, True

    def __init__(self):
        self.running, self.most_at_once, self.threads, self.sizes = [], 0, [], []
        self.needs = []

    def submit(self, task, threads):
        self.running.append(task)
        self.most_at_once = max(self.most_at_once, len(self.running))
        self.threads.append(threads)
        self.sizes.append(len(task.jobs))
        self.needs.append(task.memory)

    def collect(self):
        task = self.running.pop(0)
        return task, [Outcome(job.source.name) for job in task.jobs]


def schedule(monkeypatch, sizes, memory):
    monkeypatch.setattr("segtool.batch.schedule.estimate", lambda *_: production.Cost(1, memory))
    sources = [Source(str(n), "", SourceState(size, 0, 0)) for n, size in enumerate(sizes)]
    jobs = [Job(source, (), False) for source in sources]
    workers = CountingWorkers()
    assert [outcome.name for outcome in run_all(jobs, workers)] == [each.name for each in sources]
    return workers


@pytest.mark.parametrize(
    ("images", "memory", "at_once", "threads"),
    [(9, 10, 4, 1), (9, 400, 2, 2), (9, 5000, 1, 4), (1, 10, 1, 4)],
)
def test_memory_limits_images_at_once_and_spare_cores_go_to_them(
    monkeypatch, images, memory, at_once, threads
):
    workers = schedule(monkeypatch, [100] * images, memory)
    assert (workers.most_at_once, set(workers.threads)) == (at_once, {threads})


def test_one_huge_image_among_small_ones_gets_every_core(monkeypatch):
    assert schedule(monkeypatch, [1, 1000, 1, 1], 10).threads == [1, 4, 1, 1]


def test_small_images_go_in_groups_that_shrink_at_the_end(monkeypatch):
    sizes = schedule(monkeypatch, [100] * 2000, 1).sizes
    assert (sizes[0], sizes[-1]) == (32, 1)


def test_an_output_that_rules_out_streaming_counts_in_the_memory_needed():
    tifffile.imwrite("large.tif", shape=(8000, 8000, 3), dtype=np.uint8)  # a sparse file
    source = Source("large.tif", "large.tif", SourceState(1, 0, 0))
    target, workers = Target(Path("out"), load_profile("merge-c2")), CountingWorkers()
    for kind in ("labels", "edges"):
        list(run_all([Job(source, (resolve(target, [kind], "."),), False)], workers))
    streamed, held = workers.needs
    assert streamed < held == memory_if_held(header_of("large.tif"))


def test_targets_share_one_decoding_and_equal_separate_runs(photos, monkeypatch):
    def logged(path, request, decode=production.read_image):
        with Path("decoded").open("a") as log:
            print(path, file=log)
        return decode(path, request)

    monkeypatch.setattr(production, "read_image", logged)
    targets = [Target(Path(f"out/{n}"), load_profile("default", {"regions": n})) for n in (1, 2)]
    assert run_batch(Request(["photos"]), targets).segmented == 3
    assert len(Path("decoded").read_text().splitlines()) == 3
    assert [record.regions for record in read_records("out/1")] == [(1,)] * 3
    run("photos", "-o", "alone", "--regions", "2")
    assert contents("out/2/labels") == contents("alone/labels")


def test_an_output_may_be_a_finished_temporary_file(photos, monkeypatch):
    def streamed(self, destination):
        finished = Path(destination.scratch, "streamed")
        finished.write_bytes(b"tiles")
        return production.ImageOutputs({"labels": (".tif", finished)}, {})

    monkeypatch.setattr(production.OutputProducer, "produce", streamed)
    run("photos/a.png", "-o", "out", "--save", "labels")
    assert Path("out", read_record("out", "a.png").file("labels")).read_bytes() == b"tiles"
    assert "1 up to date" in run("photos/a.png", "-o", "out").stderr
