"""What a caller asks of a batch, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from segtool.profiles.schema import Profile


@dataclass(frozen=True)
class Target:
    """An output folder and the profile that fills it.

    `chosen` is False when the user named no profile and no setting. Such a run stops at a folder
    that was made with other settings.
    """

    folder: Path
    profile: Profile
    chosen: bool = True


@dataclass(frozen=True)
class Request:
    """The options of `segtool run`, but for the output folder and the profile."""

    inputs: Sequence[str] = ()  # files and folders
    listed: Sequence[str] | None = None  # the paths on standard input, if it was an input
    save: Sequence[str] = ()
    root: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    band_files: Sequence[str] = ()  # the parts in which the names of an image's files differ
    mask: str | None = None  # a file, or a folder of them
    without_band_files: bool = False  # on purpose, though the folder was made with them
    without_mask: bool = False
    min_age: float = 0.0
    shard: tuple[int, int] | None = None  # share I of N, counted from 1
    jobs: int | None = None
    scheduler: str | None = None
    force: bool = False
    dry_run: bool = False
    touch: bool = False
    prune: bool = False
    allow_missing: bool = False


class Failure(NamedTuple):
    image: str
    error: str


class Step(NamedTuple):
    """Something that a dry run would do: `segment`, `mark missing` or `prune`."""

    action: str
    image: str
    reason: str
    folder: str


@dataclass
class Tally:
    """How a batch went. An image counts once, however many targets it has."""

    segmented: int = 0
    up_to_date: int = 0
    waiting: int = 0  # still being written, so left for the next run
    missing: int = 0
    pruned: int = 0
    passed_over: int = 0
    unread: dict[str, int] = field(default_factory=dict)  # of those, by image or video format
    failures: list[Failure] = field(default_factory=list)
    planned: list[Step] = field(default_factory=list)  # dry runs only
    written: dict[str, list[str]] = field(default_factory=dict)  # each image's new outputs

    @property
    def is_complete(self) -> bool:
        return not (self.failures or self.waiting)

    @property
    def exit_status(self) -> int:
        return 1 if self.failures else 0


class Listener:
    """Hears of a batch as it goes. This one ignores it all."""

    def begin(self, count: int, unit: str = "image") -> None:
        """So many images, or other units of work, are about to be done."""

    def advance(self) -> None:
        """One unit is done, or has failed."""

    def tiles(self, done: int, total: int, unit: str = "tile") -> None:
        """The progress within images that go by tiles or frames. With none, `total` is 0."""

    def end(self) -> None:
        """The work that `begin` announced is over."""

    def note(self, message: str) -> None:
        """Something worth knowing."""

    def warn(self, message: str) -> None:
        """Something that even a quiet run must say: a user's file was moved or left out."""

    def fail(self, failure: Failure) -> None:
        """One image failed."""
