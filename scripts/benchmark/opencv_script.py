"""What one would write instead of segtool: `python opencv_script.py FOLDER-OR-CLIP OUT JOBS`."""

import sys
from pathlib import Path

import cv2
import joblib

SIGMA, K, MIN_SIZE = 1.2, 300, 1000


def graph_segmentation(image):
    return cv2.ximgproc.segmentation.createGraphSegmentation(SIGMA, K, MIN_SIZE).processImage(image)


def write_labels(path, out):
    cv2.setNumThreads(1)
    labels = graph_segmentation(cv2.imread(str(path)))
    cv2.imwrite(str(out / f"{path.name}.png"), labels.astype("uint16"))


def write_frame_labels(frame, path):
    cv2.imwrite(str(path), graph_segmentation(frame).astype("uint16"))


def segment_clip(clip, out, jobs):
    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(str(clip))
    frames = (capture.retrieve()[1] for _ in iter(capture.grab, False))
    write = joblib.delayed(write_frame_labels)
    joblib.Parallel(jobs, prefer="threads")(
        write(frame, out / f"{at}.png") for at, frame in enumerate(frames)
    )


if __name__ == "__main__":
    source, out, jobs = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    out.mkdir(exist_ok=True)
    if source.is_dir():
        joblib.Parallel(jobs)(joblib.delayed(write_labels)(path, out) for path in source.iterdir())
    else:
        segment_clip(source, out, jobs)
