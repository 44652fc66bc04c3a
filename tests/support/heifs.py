"""HEIF files as phones write them: a grid of HEVC tiles, with a thumbnail."""

import struct
from io import BytesIO

import av
import numpy as np


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def full(kind, *parts, version=0):
    return box(kind, bytes([version, 0, 0, 0]), *parts)


def shorts(*numbers):
    return struct.pack(f">{len(numbers)}H", *numbers)


def coded(image):
    """The decoder's configuration, and the data."""
    with av.open(buffer := BytesIO(), "w", "mp4") as container:
        options = {"x265-params": "log-level=none:bframes=0", "crf": "4", "preset": "ultrafast"}
        stream = container.add_stream("libx265", rate=1, options=options)
        stream.cctx.height, stream.cctx.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
        for packet in (*stream.encode(frame), *stream.encode()):
            packet.pts = packet.dts = 0
            container.mux(packet)
    with av.open(BytesIO(buffer.getvalue())) as container:
        return container.streams.video[0].cctx.extradata, bytes(next(container.demux()))


def save_heif(path, image, tile=64, transforms=()):
    """`transforms` are (box type, content). Item 1 is the thumbnail, and item 2 the grid."""

    def size(pixels):
        return full(b"ispe", struct.pack(">II", *pixels.shape[1::-1]))

    def item(pixels):
        configuration, data = coded(pixels)
        return b"hvc1", data, [box(b"hvcC", configuration), size(pixels)]

    height, width = image.shape[:2]
    padded = np.pad(image, [(0, -height % tile), (0, -width % tile), (0, 0)], "edge")
    rows, columns = (side // tile for side in padded.shape[:2])
    tiles = [part for strip in np.vsplit(padded, rows) for part in np.hsplit(strip, columns)]
    grid = bytes([0, 0, rows - 1, columns - 1]) + shorts(width, height)
    items = [
        item(np.zeros((tile, tile, 3), np.uint8)),
        (b"grid", grid, [size(image), *(box(*transform) for transform in transforms)]),
        *map(item, tiles),
    ]
    properties = list(dict.fromkeys(one for _, _, own in items for one in own))

    def head(start):
        entries, places, links = [], [], []
        for number, (kind, data, own) in enumerate(items, 1):
            entries.append(full(b"infe", shorts(number, 0), kind, b"\0", version=2))
            places.append(shorts(number, 0, 1) + struct.pack(">II", start, len(data)))
            essential = (0x81 + properties.index(one) for one in own)
            links.append(shorts(number) + bytes([len(own), *essential]))
            start += len(data)
        return box(b"ftyp", b"heic", bytes(4), b"mif1heic") + full(
            b"meta",
            full(b"hdlr", bytes(4), b"pict", bytes(13)),
            full(b"pitm", shorts(2)),
            full(b"iloc", b"\x44\0", shorts(len(items)), *places),
            full(b"iinf", shorts(len(items)), *entries),
            box(b"iprp", box(b"ipco", *properties), full(b"ipma", shorts(0, len(items)), *links)),
            full(
                b"iref",
                box(b"thmb", shorts(1, 1, 2)),
                box(b"dimg", shorts(2, len(tiles), *range(3, 3 + len(tiles)))),
            ),
        )

    path.write_bytes(head(len(head(0)) + 8) + box(b"mdat", *(data for _, data, _ in items)))
    return path
