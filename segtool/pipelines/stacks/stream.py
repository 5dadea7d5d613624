"""Segments a stack or clip as a stream: in order, several planes at once, and kept on disk."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from segtool.pipelines.api import judging_profile, segment_image
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.stacks import linking
from segtool.pipelines.stacks.constants import held, map_stack, sample_planes, stack_scale
from segtool.pipelines.stacks.linking import Evidence, Geometry, LinkedStack
from segtool.pipelines.stacks.spool import Spool
from segtool.pipelines.working_image import ArrayPlane, Plane, WorkingImage, whole
from segtool.profiles.schema import LearnedProfile, Profile
from segtool.structures.arrays import Array
from segtool.structures.tiled_labels import Tile, TiledLabels, pack


class StackRequest(NamedTuple):
    profile: Profile
    judge: bool  # whether the background is wanted, even of a profile that does not judge it
    geometry: Geometry | None  # given, the planes are linked
    planes_at_once: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlaneInStack(Segmentation):
    """A plane's result, with what only the whole stack can tell."""

    position: dict[str, int]
    read_linked: Callable[[], Array] | None
    linked_count: int  # in the whole stack


class SegmentedStack(NamedTuple):
    results: Spool[Segmentation]
    linked: LinkedStack | None


def segment_stack(
    planes: Sequence[Plane],
    request: StackRequest,
    runner: StageRunner,
    new_file: Callable[[], BinaryIO],
) -> SegmentedStack:
    """Segment every plane in one range and at one scale, and link them if that is asked for.

    Args:
        planes: In the order of the file.
        request: The profile, and what is wanted beside the labels.
        runner: Its threads are shared among the planes, and its progress counts planes.
        new_file: Opens a temporary file, which must stay open while the results are used.
    """
    geometry, results = request.geometry, Spool[Segmentation](new_file())
    volumes = np.arange(len(planes))[:, None] if geometry is None else np.vstack([*geometry.planes])
    segmenter = PlaneSegmenter(planes, request, runner)

    def read() -> Iterator[tuple[int, tuple[ArrayPlane, ...]]]:
        """One thread reads, since a clip can only be decoded in order."""
        for volume in volumes.tolist():
            triples = linking.with_either_side(held(planes[index]) for index in volume)
            yield from zip(volume, triples, strict=True)

    def process(
        item: tuple[int, Sequence[ArrayPlane]],
    ) -> tuple[int, Segmentation, Evidence | None]:
        index, triple = item
        image = segmenter.mapped(triple[1])
        result = segmenter.segment(image, index)
        return index, _packed(result), segmenter.evidence(result, image, triple)

    def stream() -> Iterator[Evidence]:
        finished = StageRunner(threads=request.planes_at_once).stream(process, read())
        for done, (index, result, evidence) in enumerate(finished, 1):
            results[index] = result
            if runner.progress is not None:
                runner.progress(done, len(planes))
            if evidence is not None:
                yield evidence

    evidence = stream()
    linked = geometry and LinkedStack(evidence, geometry, request.profile.link, Spool(new_file()))
    next(evidence, None)  # runs the stream to its end
    return SegmentedStack(results, linked)


class PlaneSegmenter:
    """Segments a stack's planes in the range and scale of the whole. Threads may share it."""

    def __init__(self, planes: Sequence[Plane], request: StackRequest, runner: StageRunner) -> None:
        self._request, profile, geometry = request, request.profile, request.geometry
        self._has_depth = geometry is not None and geometry.planes.shape[2] > 1
        sample = runner.shared("sample", None, lambda: sample_planes(planes))
        self._mapped = mapped = runner.shared(
            "range", profile.input, lambda: map_stack(sample, profile.input)
        )
        self._runner = StageRunner(threads=max(runner.threads // request.planes_at_once, 1))
        if isinstance(profile, LearnedProfile) or request.judge or self._has_depth:
            judge = profile if isinstance(profile, LearnedProfile) else judging_profile()
            key = (profile.input, judge.scale, judge.tiling, judge.merge.model)
            unshared = StageRunner(threads=runner.threads)
            scale = runner.shared(
                "scale", key, lambda: stack_scale(sample, mapped, judge, unshared)
            )
            self._runner = dataclasses.replace(self._runner, scale=scale)
        self._caches = None if runner.cache is None else runner.cache.setdefault("planes", {})

    def mapped(self, plane: Plane) -> WorkingImage:
        return whole(dataclasses.replace(self._mapped, source=plane))

    def segment(self, image: WorkingImage, index: int) -> Segmentation:
        cache = None if self._caches is None else self._caches.setdefault(index, {})
        runner = dataclasses.replace(self._runner, cache=cache)
        result = segment_image(image, self._request.profile, runner)
        return _settled(result, judge=self._request.judge)

    def evidence(
        self, result: Segmentation, image: WorkingImage, triple: Sequence[Plane]
    ) -> Evidence | None:
        """What linking needs of the middle one of three planes, given its result and image."""
        profile = self._request.profile
        if self._request.geometry is None:
            return None
        if not self._has_depth:
            is_learned = isinstance(profile, LearnedProfile)
            return linking.frame_evidence(result, image.pixels, has_background=is_learned)
        quiet = linking.with_neighbours([self.mapped(triple[0]), image, self.mapped(triple[2])])
        return linking.section_evidence(segment_image(quiet, profile, self._runner), quiet.pixels)


def _settled(result: Segmentation, *, judge: bool) -> Segmentation:
    """A copy whose background is judged now or never, since its pixels will be gone."""
    background = result.background
    if callable(background):
        background = background().votes_on(result.atom_rows) if judge else None
    return dataclasses.replace(result, background=background)


def _packed(result: Segmentation) -> Segmentation:
    atoms = result.atom_image
    if not isinstance(atoms, TiledLabels):
        everything = Tile(*(slice(0, side) for side in result.shape))
        table = np.arange(result.tree.atoms + 1, dtype=np.int32)
        atoms = TiledLabels([everything], [pack(atoms)], [table])
    return dataclasses.replace(result, atom_image=atoms)
