"""HEIF (ISO/IEC 23008-12), as phones write it.

FFmpeg decodes each coded item as a stream. PyAV does not say how those make up an image, so that
is read from the file's `meta` box.
"""

import io
import math
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from exchange.boxes import Array

BRANDS = ("heic", "heix", "heim", "heis", "mif1")

_IMAGE_TYPES = (b"hvc1", b"av01", b"grid")
_ALPHA = (b"auxid:1\0", b"auxiliary:alpha")


def is_heif(path: Path) -> bool:
    """By its content, as a phone's HEIC is often named `.jpg`."""
    with path.open("rb") as file:
        start = file.read(12).decode("latin-1")
    return start[4:8] == "ftyp" and start[8:] in BRANDS


class Heif:
    def __init__(self, path: Path) -> None:
        self._content = path.read_bytes()
        top = dict(_boxes(self._content))
        if b"meta" not in top:
            raise ValueError("its list of images is cut off")
        meta = dict(_boxes(top[b"meta"][4:]))
        self._types, hidden = _items(meta[b"iinf"])
        self._links = _links(meta.get(b"iref", bytes(4)))
        self._properties = _properties(meta[b"iprp"])
        primary = int.from_bytes(meta[b"pitm"][4:])
        parts = {tile for tiles in self._links[b"dimg"].values() for tile in tiles}
        parts |= {*hidden, *self._links[b"thmb"], *self._links[b"auxl"], primary}
        images = (item for item, kind in self._types.items() if kind in _IMAGE_TYPES)
        self.items = [primary, *(item for item in images if item not in parts)]
        """Without tiles, thumbnails, depth maps and the like."""
        self.has_video = b"moov" in top

    def image(self, item: int) -> Image.Image:
        """Cropped, turned and mirrored as the file says. Its EXIF tag must not be used as well."""
        with av.open(io.BytesIO(self._content), "r", format="mov") as container:
            streams = {stream.id: stream for stream in container.streams.video}
            wanted = [item, *self._masks(item)[:1]]
            tiles = {tile for own in wanted for tile in self._tiles(own)}
            if tiles - streams.keys():
                raise ValueError("it is a kind of HEIF that FFmpeg does not decode")
            decoded = {
                packet.stream.id: frame.to_ndarray(format="rgb24")
                for packet in container.demux([streams[tile] for tile in tiles])
                if packet.stream is not None
                for frame in streams[packet.stream.id].decode(packet)
            }
        if tiles - decoded.keys():
            raise ValueError("it is truncated")
        image, *masks = (Image.fromarray(self._stitched(own, decoded)) for own in wanted)
        for mask in masks:
            image.putalpha(mask.convert("L").resize(image.size))
        for kind, content in self._properties[item]:
            image = _transformed(image, kind, content)
        return image

    def _tiles(self, item: int) -> list[int]:
        return self._links[b"dimg"][item] if self._types[item] == b"grid" else [item]

    def _masks(self, item: int) -> list[int]:
        beside = (other for other, of in self._links[b"auxl"].items() if item in of)
        kinds = {other: dict(self._properties[other]).get(b"auxC", b"") for other in beside}
        return [other for other, kind in kinds.items() if any(name in kind for name in _ALPHA)]

    def _stitched(self, item: int, decoded: dict[int, Array]) -> Array:
        """Tiles go row by row, and the last ones may extend past the image."""
        width, height = struct.unpack(">4xII", dict(self._properties[item])[b"ispe"])
        tiles = [decoded[tile] for tile in self._tiles(item)]
        if len(tiles) == 1:
            return tiles[0][:height, :width]
        rows, columns = math.ceil(height / len(tiles[0])), math.ceil(width / tiles[0].shape[1])
        if rows * columns != len(tiles):
            raise ValueError("the tiles of this HEIF do not fit its size")
        strips = [np.hstack(tiles[row * columns : (row + 1) * columns]) for row in range(rows)]
        return np.vstack(strips)[:height, :width]


def _transformed(image: Image.Image, kind: bytes, content: bytes) -> Image.Image:
    if kind == b"irot":
        return image.rotate(90 * (content[0] & 3), expand=True)  # anticlockwise
    if kind == b"imir":
        flips = Image.Transpose.FLIP_TOP_BOTTOM, Image.Transpose.FLIP_LEFT_RIGHT
        return image.transpose(flips[content[0] & 1])
    if kind == b"clap":  # four fractions: the size, and the offset of the centre
        width, height, x, y = (a / b for a, b in struct.iter_unpack(">ii", content))
        left, top = int((image.width - width) / 2 + x), int((image.height - height) / 2 + y)
        return image.crop((left, top, left + round(width), top + round(height)))
    return image


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start + 8 <= len(content):
        (size, kind), header = struct.unpack_from(">I4s", content, start), 8
        if size == 1:
            (size,), header = struct.unpack_from(">Q", content, start + 8), 16
        stop = start + max(size, header) if size else len(content)
        yield kind, content[start + header : stop]
        start = stop


def _items(iinf: bytes) -> tuple[dict[int, bytes], set[int]]:
    """Each item's type, and those that are hidden. A box's version sets the width of its ids."""
    types, hidden = {}, set()
    for _, entry in _boxes(iinf[8 if iinf[0] else 6 :]):
        flags, item, kind = struct.unpack_from(">3xBI2x4s" if entry[0] > 2 else ">3xBH2x4s", entry)
        types[item] = kind
        if flags & 1:
            hidden.add(item)
    return types, hidden


def _links(iref: bytes) -> dict[bytes, dict[int, list[int]]]:
    """By kind, the items that each item refers to."""
    links: dict[bytes, dict[int, list[int]]] = defaultdict(dict)
    code = "I" if iref[0] else "H"
    for kind, entry in _boxes(iref[4:]):
        _, count = struct.unpack_from(f">{code}H", entry)
        item, _, *others = struct.unpack_from(f">{code}H{count}{code}", entry)
        links[kind][item] = others
    return links


def _properties(iprp: bytes) -> dict[int, list[tuple[bytes, bytes]]]:
    """Each item's, in the order in which they apply."""
    listed = list(_boxes(dict(_boxes(iprp))[b"ipco"]))
    found: dict[int, list[tuple[bytes, bytes]]] = defaultdict(list)
    for ipma in (content for kind, content in _boxes(iprp) if kind == b"ipma"):
        head = struct.Struct(">IB" if ipma[0] else ">HB")
        (code, mask), start = ("H", 0x7FFF) if ipma[3] & 1 else ("B", 0x7F), 8
        for _ in range(int.from_bytes(ipma[4:8])):
            item, count = head.unpack_from(ipma, start)
            numbers = struct.unpack_from(f">{count}{code}", ipma, start + head.size)
            found[item] += [listed[(number & mask) - 1] for number in numbers if number & mask]
            start += head.size + count * struct.calcsize(code)
    return found
