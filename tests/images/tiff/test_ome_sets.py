"""The one private option of tifffile's that segtool uses."""

import numpy as np
import tifffile

from segtool.images.tiff.layout import open_tiff

SET = """<?xml version="1.0"?>
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{own}">
<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8"
 SizeX="8" SizeY="6" SizeZ="2" SizeC="1" SizeT="1"><Channel ID="Channel:0" SamplesPerPixel="1"/>
<TiffData FirstZ="0" PlaneCount="1"><UUID FileName="a.ome.tif">urn:uuid:a</UUID></TiffData>
<TiffData FirstZ="1" PlaneCount="1"><UUID FileName="b.ome.tif">urn:uuid:b</UUID></TiffData>
</Pixels></Image></OME>"""


def test_a_file_of_an_ome_set_stands_alone(tmp_path):
    for name in "ab":
        pixels, description = np.full((6, 8), ord(name), np.uint8), SET.format(own=name)
        tifffile.imwrite(
            tmp_path / f"{name}.ome.tif", pixels, description=description, metadata=None
        )
    assert tifffile.imread(tmp_path / "b.ome.tif").shape == (2, 6, 8)
    with open_tiff(tmp_path / "b.ome.tif") as tiff:
        alone = tiff.series[0].asarray()
    assert alone.tolist() == [[ord("b")] * 8] * 6, "tifffile's _multifile no longer has its effect"
