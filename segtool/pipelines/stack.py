"""Segments a stack or clip as a stream: in order, several planes at once, and kept on disk."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from segtool.pipelines import linking
from segtool.pipelines.api import judging_profile, segment_scene
from segtool.pipelines.linking import Evidence, Geometry, LinkedStack
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.spool import Spool
from segtool.pipelines.stack_constants import held, map_stack, sample_planes, stack_scale
from segtool.pipelines.work import Work
from segtool.pipelines.working_image import ArrayPlane, Plane, whole
from segtool.profiles.schema import LearnedProfile, Profile
from segtool.structures.arrays import Labels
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
    read_linked: Callable[[], Labels] | None
    linked_count: int  # in the whole stack


class SegmentedStack(NamedTuple):
    results: Spool[Segmentation]
    linked: LinkedStack | None


def segment_stack(
    planes: Sequence[Plane], request: StackRequest, work: Work, new_file: Callable[[], BinaryIO]
) -> SegmentedStack:
    """`new_file` opens a temporary file, which the results need for as long as they are used."""
    geometry, results = request.geometry, Spool[Segmentation](new_file())
    order = range(len(planes)) if geometry is None else geometry.planes.ravel().tolist()
    segment = plane_segmenter(planes, request, work)

    def stream() -> Iterator[Evidence]:
        # One thread reads, since a clip can only be decoded in order.
        read = ((index, held(planes[index])) for index in order)
        finished = Work(threads=request.planes_at_once).stream(lambda item: segment(*item), read)
        for done, (index, (result, evidence)) in enumerate(zip(order, finished, strict=True), 1):
            results[index] = result
            if work.progress is not None:
                work.progress(done, len(planes))
            if evidence is not None:
                yield evidence

    evidence = stream()
    linked = geometry and LinkedStack(evidence, geometry, request.profile.link, Spool(new_file()))
    next(evidence, None)  # runs the stream to its end
    return SegmentedStack(results, linked)


def plane_segmenter(
    planes: Sequence[Plane], request: StackRequest, work: Work
) -> Callable[[int, ArrayPlane], tuple[Segmentation, Evidence | None]]:
    """A function that segments one plane, given its index too, in the whole stack's constants."""
    profile, geometry = request.profile, request.geometry
    has_depth = geometry is not None and geometry.planes.shape[2] > 1
    is_learned = isinstance(profile, LearnedProfile)
    is_judged = is_learned or request.judge or has_depth
    sample = work.shared("sample", None, lambda: sample_planes(planes))
    mapped = work.shared("range", profile.input, lambda: map_stack(sample, profile.input))
    scale = None
    if is_judged:
        judge = profile if isinstance(profile, LearnedProfile) else judging_profile()
        key = (profile.input, judge.scale, judge.tiling, judge.merge.model)
        alone = Work(threads=work.threads)
        scale = work.shared("scale", key, lambda: stack_scale(sample, mapped, judge, alone))
    caches: dict[int, dict[str, Any]] | None = work.shared("planes", None, dict)
    caches = None if work.cache is None else caches
    threads = max(work.threads // request.planes_at_once, 1)

    def segment(index: int, plane: ArrayPlane) -> tuple[Segmentation, Evidence | None]:
        own = Work(None if caches is None else caches.setdefault(index, {}), threads, scale=scale)
        image = whole(dataclasses.replace(mapped, source=plane))
        result = _settled(segment_scene(image, profile, own), judge=is_judged)
        evidence: Evidence | None = None
        if has_depth:
            evidence = linking.section_evidence(result, image.pixels)
        elif geometry is not None:
            evidence = linking.frame_evidence(result, image.pixels, has_background=is_learned)
        return _packed(result), evidence

    return segment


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
