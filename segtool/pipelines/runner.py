"""The threads, cache and progress report with which a pipeline runs its stages on one image."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from segtool.pipelines.rescaling.scale import Scale


@dataclass(frozen=True)
class StageRunner:
    """Runs stages on threads, and keeps their results for other profiles of the same image."""

    cache: dict[str, Any] | None = None
    threads: int = 1
    progress: Callable[[int, int], None] | None = None  # tiles done in this pass, and in all
    scale: Scale | None = None  # the working scale, if the image is a plane of a stack

    def shared[Result](
        self, stage: str, settings: Hashable, compute: Callable[[], Result]
    ) -> Result:
        """A stage's result, kept until the stage is asked for with other settings."""
        if self.cache is None:
            return compute()
        if stage not in self.cache or self.cache[stage][0] != settings:
            self.cache.pop(stage, None)
            self.cache[stage] = (settings, compute())
        return cast(Result, self.cache[stage][1])

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None
    ) -> Iterator[Result]:
        """Results in order. Kernels release the interpreter's lock, so threads use every core."""
        if self.threads == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(self.threads) as pool:
            yield from pool.map(function, items, buffersize=ahead)

    def stream[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """As `map`, but it takes only a few items ahead of the result that is being used."""
        return self.map(function, items, ahead=2 * self.threads)

    def over_tiles[Item, Result](
        self, function: Callable[[Item], Result], tiles: Sequence[Item]
    ) -> Iterator[Result]:
        """As `map`, and it reports the progress."""
        for done, result in enumerate(self.map(function, tiles), 1):
            if self.progress is not None and len(tiles) > 1:
                self.progress(done, len(tiles))
            yield result
