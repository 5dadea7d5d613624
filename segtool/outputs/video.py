"""Pictures to a WebM video, which every browser plays.

A lossy WebP picture is a key frame of VP8 (RFC 9649), so each frame is encoded by itself, on any
core, and put in a Matroska container (RFC 9559). OpenCV's writer takes eight times as long, which
is far more than segmenting does, prints to the terminal, and crops frames of an odd size.
"""

import struct
from collections.abc import Iterable

import cv2
import imagecodecs

from segtool.outputs.encode import File, opened
from segtool.pipelines.runner import StageRunner
from segtool.structures.arrays import Array

_USUAL_INTERVAL, _SHORTEST_INTERVAL = 0.04, 0.001  # seconds; WebM counts time in milliseconds
_QUALITY = 50  # enough to keep thin lines sharp
_KEY_FRAME_OF_TRACK_1 = b"\x81\0\0\x80"  # at its cluster's own time
_ELEMENT_IDS = {
    "EBML": "1a45dfa3",
    "DocType": "4282",
    "DocTypeVersion": "4287",
    "DocTypeReadVersion": "4285",
    "Segment": "18538067",
    "SeekHead": "114d9b74",
    "Seek": "4dbb",
    "SeekID": "53ab",
    "SeekPosition": "53ac",
    "Info": "1549a966",
    "TimestampScale": "2ad7b1",
    "Duration": "4489",
    "MuxingApp": "4d80",
    "WritingApp": "5741",
    "Tracks": "1654ae6b",
    "TrackEntry": "ae",
    "TrackNumber": "d7",
    "TrackUID": "73c5",
    "TrackType": "83",
    "CodecID": "86",
    "DefaultDuration": "23e383",
    "Video": "e0",
    "PixelWidth": "b0",
    "PixelHeight": "ba",
    "Cluster": "1f43b675",
    "Timestamp": "e7",
    "SimpleBlock": "a3",
    "Cues": "1c53bb6b",
    "CuePoint": "bb",
    "CueTime": "b3",
    "CueTrackPositions": "b7",
    "CueTrack": "f7",
    "CueClusterPosition": "f1",
}


def write_webm(
    file: File, pictures: Iterable[Array], size: tuple[int, int], interval: float | None
) -> None:
    """`pictures` are RGB, of this height and width, and `interval` seconds apart."""
    step = 1000 * max(interval or _USUAL_INTERVAL, _SHORTEST_INTERVAL)
    kind = _elements(DocType=b"webm", DocTypeVersion=2, DocTypeReadVersion=2)
    frames, cues = StageRunner(threads=max(cv2.getNumThreads(), 1)).stream(_key_frame, pictures), []
    with opened(file) as stream:
        start = stream.write(_elements(EBML=kind, Segment=b""))  # Places count from here.
        stream.write(_description(size, step, frames=0, cues_at=0))
        for index, frame in enumerate(frames):
            time, place = round(index * step), stream.tell() - start
            block = _elements(Timestamp=time, SimpleBlock=_KEY_FRAME_OF_TRACK_1 + frame)
            stream.write(_elements(Cluster=block))
            track = _elements(CueTrack=1, CueClusterPosition=place)
            cues.append(_elements(CuePoint=_elements(CueTime=time, CueTrackPositions=track)))
        cues_at = stream.tell() - start
        stream.write(_elements(Cues=b"".join(cues)))
        length = _length(stream.tell() - start)
        stream.seek(start - len(length))
        stream.write(length + _description(size, step, len(cues), cues_at))


def _key_frame(picture: Array) -> bytes:
    webp = imagecodecs.webp_encode(picture, level=_QUALITY, lossless=False, method=0)
    (length,) = struct.unpack_from("<I", webp, 16)
    return bytes(webp[20 : 20 + length])


def _description(size: tuple[int, int], step: float, frames: int, cues_at: int) -> bytes:
    """What precedes the frames, which are `step` milliseconds apart. Its length never changes."""
    seek = _elements(SeekID=bytes.fromhex(_ELEMENT_IDS["Cues"]), SeekPosition=cues_at)
    info = _elements(TimestampScale=10**6, Duration=struct.pack(">d", frames * step))
    info += _elements(MuxingApp=b"segtool", WritingApp=b"segtool")
    track = _elements(TrackNumber=1, TrackUID=1, TrackType=1, CodecID=b"V_VP8")
    picture = _elements(PixelWidth=size[1], PixelHeight=size[0])
    track += _elements(DefaultDuration=round(step * 10**6), Video=picture)
    return _elements(SeekHead=_elements(Seek=seek), Info=info, Tracks=_elements(TrackEntry=track))


def _elements(**contents: bytes | int) -> bytes:
    """Matroska elements, by their names in the standard. Numbers and lengths take 8 bytes."""
    parts = []
    for name, content in contents.items():
        data = content.to_bytes(8) if isinstance(content, int) else content
        parts += [bytes.fromhex(_ELEMENT_IDS[name]), _length(len(data)), data]
    return b"".join(parts)


def _length(count: int) -> bytes:
    return b"\x01" + count.to_bytes(7)
