"""What every pipeline returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segtool.errors import UsageError
from segtool.structures.arrays import Array, Floats, Indices, Labels, Mask, Totals
from segtool.structures.boundaries import Boundaries, find_boundaries, paint_boundaries
from segtool.structures.merge_tree import MergeTree
from segtool.structures.tiled_labels import TiledLabels
from segtool.structures.union_find import renumber

_STRIP_PIXELS = 1 << 22


class Background(NamedTuple):
    """For each atom or label, its pixels that are background, less those that are not."""

    votes: Totals


class AtomClasses(NamedTuple):
    """For each atom: the number of its class in `names`, from 1, and its pixels."""

    names: tuple[str, ...]
    numbers: Indices
    area: Totals


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """An image's regions: its atoms, the order in which they merge, and where to stop.

    Atoms are the small regions that a method starts from. Label images are made when they are first
    read, and each `*_rows` method gives some rows of one without making all of it.

    Attributes:
        t0: The threshold of Tan and Yung's eq. 8 at which C1 or C2 stopped, or else None.
        notes: Anything unusual about the stop, in words for the user.
        scale: The length of the image at its working size, over its full length.

    Examples:
        >>> import numpy as np
        >>> import segtool
        >>> image = np.full((80, 120), 30, np.uint8)
        >>> image[20:50, 15:45], image[30:60, 70:100] = 220, 140
        >>> result = segtool.segment(image)

        The labels of the ground and of each square, and whether each is background:

        >>> labels = result.labels[[0, 35, 45], [0, 30, 85]]
        >>> labels.tolist()
        [1, 2, 3]
        >>> result.is_background[labels].tolist()
        [True, False, False]

        Each object's area, to the nearest hundred pixels:

        >>> _, areas = np.unique(result.objects[result.objects > 0], return_counts=True)
        >>> areas.round(-2).tolist()
        [900, 900]

        A coarser cut needs no new segmentation:

        >>> np.unique(result.cut(2)).tolist()
        [1, 2]
    """

    atom_image: Labels | TiledLabels
    tree: MergeTree
    reliable: Mask | None = None  # of each boundary between atoms, in the order of their ends
    t0: float | None = None
    notes: tuple[str, ...] = ()
    scale: float = 1.0
    # A method without a model gives a function here, which runs `default` if the answer is needed.
    background: Background | Callable[[], Segmentation] | None = None
    atom_classes: AtomClasses | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.atom_image.shape[0], self.atom_image.shape[1]

    @property
    def area(self) -> int:
        """How many pixels hold data."""
        image = self.atom_image
        return image.area if isinstance(image, TiledLabels) else int(np.count_nonzero(image))

    @cached_property
    def labels(self) -> Labels:
        """H x W int32: 1..N by first pixel in raster order, and 0 for no data.

        Each region is one 4-connected piece.
        """
        return self.label_rows(slice(None))

    @cached_property
    def atoms(self) -> Labels:
        """The labels before any merge."""
        return self.atom_rows(slice(None))

    @cached_property
    def objects(self) -> Labels:
        """The labels, with the background set to 0."""
        return self.object_rows(slice(None))

    @cached_property
    def is_background(self) -> Mask:
        """For each label, from 0: whether most of its pixels were judged to be background.

        For a profile without a model, the first use of this or of `objects` runs `default`.
        """
        background = self.background
        assert background is not None
        if not isinstance(background, Background):
            background = background().votes_on(self.atom_rows)
        return np.bincount(self._numbers, background.votes) > 0

    @property
    def is_judged(self) -> bool:
        """Whether the background is known without further work."""
        return isinstance(self.background, Background) or "is_background" in vars(self)

    def votes_on(self, other_rows: Callable[[slice], Labels]) -> Background:
        """Count this result's background under other labels of the same image, given by rows."""
        votes, step = np.zeros(1, np.int64), _STRIP_PIXELS // self.shape[1] + 1
        signs = np.where(self.is_background, 1.0, -1.0)
        for top in range(0, self.shape[0], step):
            rows = slice(top, min(top + step, self.shape[0]))
            cast = signs[self.label_rows(rows).ravel()]
            total = np.bincount(other_rows(rows).ravel(), cast, len(votes)).astype(np.int64)
            total[: len(votes)] += votes
            votes = total
        votes[0] = 0
        return Background(votes)

    @property
    def object_count(self) -> int:
        """The number of regions that are not background."""
        return self.regions - int(self.is_background.sum())

    @property
    def class_names(self) -> tuple[str, ...]:
        """Empty unless the model was trained with classes."""
        return self.atom_classes.names if self.atom_classes else ()

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """For each label, from 0: the class of most of its pixels, from 1, or 0 for background."""
        if self.atom_classes is None:
            return ()
        names, numbers, area = self.atom_classes
        votes = np.zeros((self.regions + 1, len(names) + 1), np.int64)
        np.add.at(votes, (self._numbers[1:], numbers[1:]), area[1:])
        return tuple(np.where(self.is_background, 0, votes.argmax(axis=1)).tolist())

    @property
    def class_areas(self) -> tuple[int, ...]:
        """The area of each class in pixels, in the order of `class_names`."""
        if self.atom_classes is None:
            return ()
        names, _, area = self.atom_classes
        totals = np.bincount(self._class_of_atom, area, len(names) + 1)
        return tuple(map(int, totals[1:]))

    def class_rows(self, rows: slice) -> Labels:
        return self._renumbered(rows, self._class_of_atom)

    @cached_property
    def _class_of_atom(self) -> Indices:
        return np.array(self.classes, np.int32)[self._numbers]

    def label_rows(self, rows: slice) -> Labels:
        return self._renumbered(rows, self._numbers)

    def object_rows(self, rows: slice) -> Labels:
        return self._renumbered(rows, np.where(self.is_background[self._numbers], 0, self._numbers))

    def _renumbered(self, rows: slice, numbers: Indices) -> Labels:
        if isinstance(self.atom_image, TiledLabels):
            return self.atom_image.read(rows, numbers)
        return renumber(self.atom_image[rows], numbers)

    def atom_rows(self, rows: slice) -> Labels:
        image = self.atom_image
        return image.read(rows) if isinstance(image, TiledLabels) else image[rows]

    @cached_property
    def _numbers(self) -> Indices:
        return self.tree.numbers(self.tree.stop)

    @property
    def regions(self) -> int:
        """The number of regions, which is the highest label."""
        return self.tree.atoms - self.tree.stop

    def cut(self, regions: int) -> Labels:
        """The labels at this many regions, or as near as the atoms, `min_size` and no data allow.

        Cuts nest: each region of a finer one lies within one region of a coarser one.
        """
        if not isinstance(regions, int | np.integer) or regions < 1:
            raise UsageError(f"cut needs a whole number of regions from 1 up, not {regions!r}.")
        return self.stopped_at(int(regions)).labels

    def stopped_at(self, regions: int) -> Segmentation:
        """As `cut`, but a whole result. Its `notes` say so if the number could not be reached."""
        stop = self.tree.merges_for(regions)
        found, notes = self.tree.atoms - stop, ()
        if found == regions:
            return replace(self, tree=self.tree._replace(stop=stop), t0=None, notes=notes)
        cause = (
            "no data parts the image into" if found > regions else "the atoms and min_size allow"
        )
        note = f"asked for {regions} regions; {cause} {found}"
        return replace(self, tree=self.tree._replace(stop=stop), t0=None, notes=(note,))

    def strength(self) -> Floats:
        """H x W float32: how late each boundary between atoms is merged away, from 0 to 1.

        That is the highest cost of any merge up to its own, on a log scale. A boundary is drawn on
        the pixels to its left and above it, and other pixels are 0.
        """
        highest = np.log1p(np.maximum.accumulate(self.tree.costs))
        scaled = highest / max(highest.max(initial=0), np.finfo(np.float32).tiny)
        return self._paint(scaled[self.tree.joined_by(self._boundaries.ends)])

    def reliable_edges(self) -> Mask:
        """H x W: true along the edges that Tan and Yung's section 4.2 finds reliable.

        They are drawn as in `strength`. Raises UsageError for a profile without a watershed.
        """
        if self.reliable is None:
            raise UsageError("Only the watershed profiles label reliable edges.")
        return self._paint(self.reliable)

    @cached_property
    def _boundaries(self) -> Boundaries:
        return find_boundaries(self.atoms, self.tree.atoms)

    def _paint(self, values: Array) -> Array:
        return paint_boundaries(self.atoms, self._boundaries, values)

    def __repr__(self) -> str:
        height, width = self.shape
        return f"<Segmentation of {width} x {height} pixels: {self.regions} regions>"
