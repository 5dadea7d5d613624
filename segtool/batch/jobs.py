"""What a worker does with its images, wherever it runs."""

import contextlib
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from segtool import __version__
from segtool.batch.production import ImageOutputs, OutputProducer, Progress
from segtool.errors import ImageError, SegtoolError
from segtool.pipelines import ALGORITHM_VERSION
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.freshness import judge
from segtool.store.publish import as_made_from, publish, publish_failure
from segtool.store.records import Record, read_record
from segtool.store.sources import Source


def _unheard(done: int, total: int, unit: str) -> None:
    pass


class Job(NamedTuple):
    """One source, and the destinations where it is stale."""

    source: Source
    destinations: tuple[Destination, ...]
    force: bool


@dataclass
class Outcome:
    name: str
    status: Literal["segmented", "up_to_date", "waiting", "failed"] = "up_to_date"
    error: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)


def run_jobs(jobs: Sequence[Job], threads: int, progress: Progress = _unheard) -> list[Outcome]:
    """Segment and publish each image. Only a failure of the output folder is raised."""
    import cv2

    cv2.setNumThreads(threads)
    return [run_job(job, threads, progress) for job in jobs]


def run_job(
    job: Job, threads: int = 1, progress: Progress = _unheard, *, error: str = ""
) -> Outcome:
    """Segment and publish one image, wherever it is still stale.

    Given an `error` that is already known, it records that failure instead of trying.
    """
    source, outcome = job.source, Outcome(job.source.name)
    error = source.problem or error
    share = len(job.destinations) > 1
    producer = OutputProducer(source.image_files, threads=threads, share=share, progress=progress)
    # A refused file may be huge, and must not be read through.
    checksums = [0] * len(source.files) if error else []
    for destination in job.destinations:
        # A run beside this one may have done the image since the plan was made.
        record = None if job.force else read_record(destination.out, source.name)
        if not judge(record, source, destination).reason:
            continue
        checksums = checksums or source.checksums()
        made = _failure(error) if error else _produce(producer, destination)
        if source.is_being_written():
            outcome.status = "waiting"
            break
        _deliver(job, destination, made, checksums, outcome)
    return outcome


def _failure(error: str) -> ImageOutputs:
    return ImageOutputs({}, {"error": error})


def _produce(producer: OutputProducer, destination: Destination) -> ImageOutputs:
    try:
        return producer.produce(destination)
    except files.OutputError:
        raise
    except Exception as error:  # Whatever one image does, the others must finish.
        return _failure(describe_error(error))


def describe_error(error: Exception) -> str:
    if isinstance(error, SegtoolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for it. Use fewer workers (-j), or a larger machine."
    return f"unexpected {type(error).__name__}: {error}"


def _deliver(
    job: Job, destination: Destination, made: ImageOutputs, checksums: list[int], outcome: Outcome
) -> None:
    source = job.source
    attempt = Record(
        name=source.name,
        status="failed",
        source=source.path,
        algorithm_version=ALGORITHM_VERSION,
        segtool_version=__version__,
        finished=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )
    attempt = as_made_from(attempt, source, checksums, destination)
    record = replace(attempt, status="done" if made.outputs else "failed", **made.facts)
    if made.outputs:
        try:
            paths, messages = publish(destination, source, record, made.outputs, force=job.force)
            outcome.written += paths
            outcome.warnings += messages
        except ImageError as error:
            record = replace(attempt, error=str(error))
    if record.error:
        with contextlib.suppress(ImageError):  # Its name may be one that can have no record.
            outcome.warnings += publish_failure(destination, source, record)
    outcome.notes += [note for note in record.notes if note not in outcome.notes]
    outcome.error = outcome.error or record.error
    outcome.status = "failed" if outcome.error else "segmented"
