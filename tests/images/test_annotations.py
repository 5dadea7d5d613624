"""Annotation files as their tools save them."""

import json
import zipfile

import numpy as np
import pycocotools.mask
import pytest
import shapely
from numpy.testing import assert_array_equal
from roifile import ROI_TYPE, ImagejRoi

from segtool.errors import ImageError, UsageError
from segtool.evaluation.truth import read_truth_planes
from segtool.evaluation.truth_files import find_truth
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, LEFT_OUT, OUTLINE, paint
from segtool.images.annotations.shapes import Shape
from segtool.images.image import Header
from segtool.images.labels import label_header


def header(height=40, width=50, **facts):
    return Header(height, width, 1, np.dtype("u1"), **facts)


def marks_of(path, grid=None, name=""):
    (truth,) = read_truth_planes(path, grid or header(), name)
    return truth.marks


def square(left, top, side=10):
    return np.array([[0, 0], [side, 0], [side, side], [0, side]], float) + np.array([left, top])


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def roi_set(path, rois):
    with zipfile.ZipFile(path, "w") as archive:
        for number, roi in enumerate(rois):
            archive.writestr(f"{number}.roi", roi.tobytes())
        archive.writestr("__MACOSX/._0.roi", b"not a ROI")
    return path


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_holds_the_pixels_whose_centres_lie_in_it(seed):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 30))
    ring = 20 + rng.uniform(8, 40, (30, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    hole = square(18.2, 18.7, 3)
    marks, _ = paint([Shape(polygons=[[ring, hole]])], (40, 50))
    rows, columns = np.indices((40, 50)) + 0.5
    expected = shapely.contains_xy(shapely.Polygon(ring, [hole]), columns, rows)
    assert_array_equal(marks.shapes, expected)


def test_the_smaller_outline_wins_and_a_stroke_names_it_without_cutting_it():
    line = np.array([[0.0, 10], [8, 10]])
    shapes = [
        Shape(polygons=[[square(5, 5)]]),
        Shape("background", [[square(0, 0, 30)]]),
        Shape("seed", lines=[line]),
        Shape(lines=[line + 20]),
    ]
    marks, _ = paint(shapes, (40, 50))
    assert marks.areas().tolist() == [2000 - 900, 100, 800 - 15, 15, 0]
    assert marks.names == ("", "seed", "", "seed", "")


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["0028-0787", "0001-0028-0787", "17"], ["", "", ""]),
        (["cell", "cell-1", "dead cell-1-1"], ["cell", "cell", "dead cell"]),
        (["cell1", "cell2", "cell3"], ["cell"] * 3),
        (["type1", "type1-1", "type2"], ["type1", "type1", "type2"]),
        (["Background", "background-1", "seed"], ["", "", "seed"]),
    ],
)
def test_a_rois_name_is_its_class_less_any_numbering(tmp_path, names, classes):
    rois = [ImagejRoi.frompoints(square(12 * at, 0), name=name) for at, name in enumerate(names)]
    marks = marks_of(roi_set(tmp_path / "RoiSet.zip", rois))
    assert list(marks.names[1:]) == classes
    assert (marks.kinds == GROUND).sum() == sum("ackground" in name for name in names)


def test_an_exported_class_is_read_whole_unless_the_roi_was_renamed(tmp_path):
    names = ["grade-2-7", "dead"]
    rois = [ImagejRoi.frompoints(square(12 * at, 0), name=name) for at, name in enumerate(names)]
    for roi in rois:
        roi.props = "class: grade-2\n"
    assert marks_of(roi_set(tmp_path / "RoiSet.zip", rois)).names[1:] == ("grade-2", "dead")


def test_imagejs_rectangles_ovals_and_lines(tmp_path):
    rois = [
        ImagejRoi(roitype=ROI_TYPE.RECT, left=1, top=2, right=11, bottom=7),
        ImagejRoi(roitype=ROI_TYPE.OVAL, left=20, top=0, right=30, bottom=10),
        ImagejRoi(roitype=ROI_TYPE.LINE, x1=0, y1=30, x2=49, y2=30, name="water"),
    ]
    marks = marks_of(roi_set(tmp_path / "a.zip", rois))
    assert marks.areas()[1:].tolist() == [50, 80, 150]
    assert marks.kinds[1:].tolist() == [OUTLINE, OUTLINE, CLASS_STROKE]


def test_compressed_coco_masks_equal_pycocotools(tmp_path):
    mask = np.random.default_rng(0).random((40, 50)) < np.linspace(0, 1, 50) ** 4
    encoded = pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))
    encoded["counts"] = encoded["counts"].decode()
    document = {
        "images": [{"id": at, "file_name": f"C:\\work\\{at}.png"} for at in (1, 2)],
        "categories": [{"id": 7, "name": "grain"}],
        "annotations": [
            {"image_id": at, "category_id": 7, "segmentation": encoded, "iscrowd": at - 1}
            for at in (1, 2)
        ],
    }
    path = saved(tmp_path / "coco.json", document)
    assert_array_equal(marks_of(path, name="1.png").objects(), mask)
    assert marks_of(path, name="1.png").names == ("", "grain")
    assert_array_equal(marks_of(path, name="2.png").where(LEFT_OUT), mask)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"shapes": [', "not a whole"),
        ("a.json", '{"shapes": [{"label": "x"}]}', "it lacks 'points'"),
        ("a.json", '{"shapes": [], "imageWidth": 5, "imageHeight": 4}', "5 x 4 pixels"),
        ("a.json", '{"shapes": [{"points": [[NaN, 1], [2, 3]]}]}', "not pairs of numbers"),
        ("a.json", '{"shapes": [{"points": [[90, 90], [1e30, 99]]}]}', "outside the image"),
        ("a.geojson", '{"crs": {"properties": {"name": "EPSG:4326"}}}', "no georeference"),
        ("a.zip", "PK", "not a whole"),
        ("a.roi", "Iout", "not a whole"),
        ("a.gpkg", "<OGRVRTDataSource/>", "not a GeoPackage"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ImageError, match=message):
        marks_of(tmp_path / name)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3857"])
def test_shapes_on_a_map_land_on_their_pixels(tmp_path, suffix, crs):
    rasterio, raw = pytest.importorskip("rasterio"), pytest.importorskip("pyogrio.raw")
    from rasterio import warp

    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 50, 40, 1, dtype="uint8", **grid):
        pass
    rings = [square(5, 20) * (30, -30) + (5e5, 5e6), square(900, 0) * (30, -30) + (5e5, 5e6)]
    moved = [np.column_stack(warp.transform(grid["crs"], crs, *ring.T)) for ring in rings]
    path, polygons = tmp_path / f"drawn{suffix}", shapely.to_wkb(shapely.polygons(moved))
    names = np.array(["wood", "lake"], object)
    raw.write(path, polygons, [names], ["Class"], geometry_type="Polygon", crs=crs)
    marks = marks_of(path, label_header(tmp_path / "a.tif"))
    assert (marks.shapes[20:30, 5:15] == 1).all()
    assert marks.areas()[1:].tolist() == [100, 0]
    assert marks.names[1] == "wood"


def test_a_shape_beyond_the_reach_of_the_images_projection_marks_nothing(tmp_path):
    rasterio, raw = pytest.importorskip("rasterio"), pytest.importorskip("pyogrio.raw")
    grid = {"crs": "+proj=ortho +datum=WGS84", "transform": rasterio.Affine(1e4, 0, 0, 0, -1e4, 0)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 50, 40, 1, dtype="uint8", **grid):
        pass
    near_and_far_side = shapely.to_wkb(shapely.box([1, 170], -2, [2, 171], -1))
    path = tmp_path / "drawn.gpkg"
    raw.write(path, near_and_far_side, [], [], geometry_type="Polygon", crs="EPSG:4326")
    near, far = marks_of(path, label_header(tmp_path / "a.tif")).areas()[1:]
    assert (near, far) == (pytest.approx(11 * 11, abs=12), 0)


def test_which_file_is_an_images_truth(tmp_path):
    for name in ("a.png", "a_RoiSet.zip", "b.jpg", "c.png"):
        (tmp_path / name).write_text("")
    saved(tmp_path / "b.json", {"shapes": []})
    saved(tmp_path / "c.json", {"exposure": 3})
    found = find_truth({"a.png": [], "b.jpg": [], "c.png": []}, tmp_path)
    assert [path.name for path in found.values()] == ["a_RoiSet.zip", "b.json", "c.png"]
    assert list(find_truth({"b.jpg": [], "z.jpg": []}, tmp_path, partial=True)) == ["b.jpg"]
    with pytest.raises(UsageError, match="truth of one image, and there are 2"):
        find_truth({"y.jpg": [], "z.jpg": []}, tmp_path / "b.json", partial=True)


@pytest.mark.parametrize(
    ("file", "image", "size", "objects", "classes"),
    [
        ("imagej/RoiSet.zip", "", (1022, 1024), 52, 0),
        ("qupath/TD_01_verysmall_mIF.geojson", "", (1000, 1000), 6, 2),
        ("labelme/2011_000006.json", "", (375, 500), 6, 3),
        ("labelme/primitives.json", "", (450, 560), 5, 7),
        ("cvat_coco/annotations/instances_default.json", "12Volt_041.jpg", (480, 640), 8, None),
    ],
)
def test_public_files(data, file, image, size, objects, classes):
    marks = marks_of(data / "formats/annotations" / file, header(*size), image)
    assert len(np.unique(marks.objects())) - 1 == objects
    assert classes in (None, len(set(marks.names) - {""}))
