"""The settings of each pipeline and their valid ranges.

The defaults live in `configs/` alone, where a comment gives each setting's meaning and unit.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Sigma = Annotated[float, Meta(ge=0, le=10)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]

AUTO_MIN_SIZE = 20  # pixels at the working size: the models have seen nothing smaller


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings."""


class InputSettings(Section, frozen=True):
    bands: Literal["all"] | Annotated[tuple[Count | str, ...], Meta(min_length=1)]
    range: Literal["auto"] | tuple[float, float]
    max_megapixels: Annotated[float, Meta(gt=0, le=1e6)]
    nodata: float | None
    alpha: Literal["auto", "mask", "band"]
    layers: Literal["auto", "planes", "bands", "colours"]
    planes: str | int  # "all", one index, or START:STOP:STEP
    axes: Literal["auto", "t", "z", "tz", "zt"]


class WatershedSettings(Section, frozen=True):
    sigma: Sigma
    radius: Annotated[int, Meta(ge=1, le=16)]
    depth: Amount


class EdgeSettings(Section, frozen=True):
    margin: Amount


class TilingSettings(Section, frozen=True):
    size: Literal["auto"] | Annotated[int, Meta(ge=64, le=32768)]


class CriterionSettings(Section, frozen=True):
    t0: Literal["auto"] | Annotated[float, Meta(ge=0.5, le=1)]
    alpha: Share
    lambda_: Share = msgspec.field(name="lambda")
    atoms: Literal["watershed", "grown"]
    sizes: Literal["any", "even"]


class LearnedSettings(Section, frozen=True):
    detail: Share
    model: str  # "builtin", "objects", or the absolute path of a model file


class ScaleSettings(Section, frozen=True):
    diameter: Literal["auto"] | Annotated[float, Meta(ge=1, le=1e5)]
    reduce: Literal["auto", "always", "never"]
    megapixels: Annotated[float, Meta(ge=0.01, le=1000)]


class GraphSettings(Section, frozen=True):
    k: Amount
    sigma: Sigma
    neighbors: Literal[4, 8]
    premerge: Amount


class SrmSettings(Section, frozen=True):
    q: Annotated[float, Meta(gt=0, le=1e9)]


class PolygonSettings(Section, frozen=True):
    simplify: Amount


class LinkSettings(Section, frozen=True):
    gap: Annotated[int, Meta(ge=0, le=100)]
    distance: Literal["auto"] | Annotated[float, Meta(gt=0, le=1e9)]
    waist: Share


class CommonSettings(Section, frozen=True, tag_field="pipeline"):
    """What every profile has. At most one of `regions` and `region_size` is set."""

    min_size: Literal["auto"] | Count
    regions: Count | None
    region_size: Count | None
    input: InputSettings
    polygons: PolygonSettings
    link: LinkSettings

    @property
    def smallest_region(self) -> int:
        """In pixels, where the working size is the full size."""
        return AUTO_MIN_SIZE if self.min_size == "auto" else self.min_size


class WatershedProfile(CommonSettings, frozen=True):
    watershed: WatershedSettings
    edges: EdgeSettings
    tiling: TilingSettings


class C1Profile(WatershedProfile, frozen=True, tag="merge-c1"):
    merge: CriterionSettings


class C2Profile(WatershedProfile, frozen=True, tag="merge-c2"):
    merge: CriterionSettings


class LearnedProfile(WatershedProfile, frozen=True, tag="learned"):
    merge: LearnedSettings
    scale: ScaleSettings


class GraphProfile(CommonSettings, frozen=True, tag="graph"):
    graph: GraphSettings


class GraphSrmProfile(CommonSettings, frozen=True, tag="graph-srm"):
    graph: GraphSettings
    srm: SrmSettings


class SrmProfile(CommonSettings, frozen=True, tag="srm"):
    srm: SrmSettings


Profile = C1Profile | C2Profile | LearnedProfile | GraphProfile | GraphSrmProfile | SrmProfile
