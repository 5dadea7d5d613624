"""Other libraries' segmenters. Each takes H x W x bands bytes and returns labels."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import color, feature, filters, graph, segmentation

from scripts.benchmark.opencv_script import graph_segmentation

OPENCV, FELZENSZWALB = "OpenCV", "scikit-image felzenszwalb"
WATERSHED, OTSU = "scikit-image watershed + merge_hierarchical", "Otsu + distance watershed"


def has_bright_background(image):
    return np.median(image) > 100


def felzenszwalb(image):
    return segmentation.felzenszwalb(image, scale=300, sigma=1.2, min_size=1000)


def watershed_and_merge(image):
    """Atoms from 500 markers, merged by mean colour as in scikit-image's gallery."""

    def add_colours(regions, source, target):
        kept, absorbed = regions.nodes[target], regions.nodes[source]
        kept["total color"] += absorbed["total color"]
        kept["pixel count"] += absorbed["pixel count"]
        kept["mean color"] = kept["total color"] / kept["pixel count"]

    def colour_distance(regions, _, target, neighbour):
        gap = regions.nodes[target]["mean color"] - regions.nodes[neighbour]["mean color"]
        return {"weight": np.linalg.norm(gap)}

    atoms = segmentation.watershed(filters.sobel(color.rgb2gray(image)), markers=500)
    regions = graph.rag_mean_color(image, atoms)
    return graph.merge_hierarchical(atoms, regions, 35, False, True, add_colours, colour_distance)


def otsu_and_watershed(image):
    """The usual recipe for nuclei: threshold, then part the blobs at their necks."""
    grey = cv2.GaussianBlur(image.mean(axis=2), None, 1)
    grey = -grey if has_bright_background(image) else grey
    objects = ndimage.binary_fill_holes(grey > filters.threshold_otsu(grey))
    distance = ndimage.distance_transform_edt(objects)
    peaks = feature.peak_local_max(cv2.GaussianBlur(distance, None, 2), 7, exclude_border=False)
    markers = np.zeros(grey.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, markers, mask=objects)


def otsu_and_watershed_3d(stack, z_step=1.0):
    """The same recipe for a planes x H x W stack, whose planes are `z_step` pixels apart."""
    steps = np.array([z_step, 1, 1])
    grey = ndimage.gaussian_filter(stack.astype(np.float32), 1 / steps)
    objects = grey > filters.threshold_otsu(grey)
    distance = ndimage.distance_transform_edt(objects, steps)
    smoothed = ndimage.gaussian_filter(distance, 1 / steps)
    peaks = feature.peak_local_max(smoothed, 3, exclude_border=False)
    markers = np.zeros(grey.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, markers, mask=objects)


PEERS = {
    OPENCV: graph_segmentation,
    FELZENSZWALB: felzenszwalb,
    WATERSHED: watershed_and_merge,
    OTSU: otsu_and_watershed,
}
