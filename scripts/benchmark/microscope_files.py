"""Large LIF and ND2 files, which no library writes."""

import re
import struct

_ND2_FRAME_NAME_BYTES = 4072  # so that the pixels begin 4096 bytes into their chunk


def write_lif(path, stack):
    """The least that liffile takes for a Z x C x Y x X stack of 16 bits."""
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" BytesInc="{at}" '
        'NameOfMeasuredQuantity="" Min="0" Max="65535" Unit="" LUTName="Gray" IsLUTInverted="0" '
        'BitInc="0"/>'
        for at in range(0, stack[0].nbytes, stack.strides[1])
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{stack.shape[axis]}" Origin="0" '
        f'Length="1e-3" Unit="m" BytesInc="{stack.strides[axis]}" BitInc="0"/>'
        for code, axis in ((1, 3), (2, 2), (3, 0))
    )
    text = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="b"><Data>'
        f"<Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{stack.nbytes}" '
        'MemoryBlockID="M"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    path.write_bytes(
        struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text))
        + text.encode("utf-16-le")
        + struct.pack("<IIBQBI", 0x70, 16, 0x2A, stack.nbytes, 0x2A, 1)
        + "M".encode("utf-16-le")
        + stack.tobytes()
    )


def enlarge_nd2(original, path, frame):
    """Copy an uncompressed ND2 of version 3, with this C x Y x X array as each of its frames.

    The file is a series of named chunks, and ends in a map of them. New frames and a new map
    are appended, so all other metadata stay the microscope's own.
    """
    content, (_, height, width) = bytearray(original.read_bytes()), frame.shape
    samples = frame.transpose(1, 2, 0).tobytes()
    sizes = {"uiWidth": width, "uiWidthBytes": len(samples) // height, "uiHeight": height}
    attributes = content.rindex("SLxImageAttributes".encode("utf-16-le"))
    for name, value in sizes.items():
        key = f"{name}\0".encode("utf-16-le")
        struct.pack_into("<I", content, content.index(key, attributes) + len(key), value)
    (map_start,) = struct.unpack("<Q", content[-8:])
    chunk_map = content[map_start:]
    with path.open("wb") as file:
        file.write(content[:map_start])
        for entry in list(re.finditer(rb"ImageDataSeq\|\d+!", chunk_map)):
            length = 8 + len(samples)  # after a time stamp
            struct.pack_into("<QQ", chunk_map, entry.end(), file.tell(), length)
            file.write(struct.pack("<IIQ", 0x0ABECEDA, _ND2_FRAME_NAME_BYTES, length))
            file.write(entry[0].ljust(_ND2_FRAME_NAME_BYTES + 8, b"\0") + samples)
        file.write(chunk_map[:-8] + struct.pack("<Q", file.tell()))
