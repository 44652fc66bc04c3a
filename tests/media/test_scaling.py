"""Footage of more than 8 bits is shown on one scale, on which its objects can be seen."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from isa_core import IsaError, Session
from isa_core.media.clip import Frame
from isa_core.media.images import is_plain
from isa_core.media.scaling import in_eight_bits, measure, with_scales
from tests.support.helpers import folder_of, request_of
from tests.support.numbered import COLD, WARM, encode_streams, save_pages, thermal
from tests.support.staging import stage

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def shown(values):
    frames = with_scales([Frame(0, 0)] * len(values), list(map(measure, values)))
    return [in_eight_bits(own, frame.scale) for own, frame in zip(values, frames, strict=True)]


def stored(session):
    return [image for clip in Session(session.path)._workspace.clips for _, image in clip.read()]


def contrast(image):
    return np.median(image[WARM]) - np.median(image[COLD])


def is_steady(images):
    return np.ptp([np.median(image[COLD]) for image in images]) <= 2


def files(ending, convert=lambda values: values):
    def write(folder, frames):
        for number, values in enumerate(frames):
            assert cv2.imwrite(str(folder / f"{number}{ending}"), convert(values))

    return write


def in_colour(values):
    return np.dstack([values] * 3)


def video(pixels, given, convert=lambda values: values):
    return lambda folder, frames: encode_streams(
        folder / "a.mkv", [list(map(convert, frames))], "ffv1", pixels, given
    )


def big_endian(folder, frames):
    save_pages(folder / "a.tif", [values.astype(">u2") for values in frames])


WRITERS = {
    "png": files(".png"),
    "pgm": files(".pgm"),
    "tiff": files(".tif"),
    "signed": files(".tif", lambda values: values.astype(np.int16) - 20000),
    "32 bits": files(".tif", lambda values: values.astype(np.int32) * 1000),
    "celsius": files(".tif", lambda values: values.astype(np.float32) / 100 - 90),
    "doubles": files(".tif", lambda values: values / 1e6),
    "pfm": files(".pfm", lambda values: values.astype(np.float32)),
    "radiance": files(".hdr", lambda values: in_colour(values - np.float32(7800))),
    "rgb png": files(".png", in_colour),
    "rgb ppm": files(".ppm", in_colour),
    "rgb tiff": files(".tif", in_colour),
    "rgb floats": files(".tif", lambda values: in_colour(values).astype(np.float32)),
    "rgba": files(".png", lambda values: np.dstack([in_colour(values), values | 0xFFFF])),
    "pages": lambda folder, frames: save_pages(folder / "a.tif", frames),
    "big-endian pages": big_endian,
    "rgb pages": lambda folder, frames: cv2.imwritemulti(
        str(folder / "a.tif"), list(map(in_colour, frames))
    ),
    "grey video": video("gray16le", "gray16le"),
    "rgb video": video("gbrp16le", "rgb48le", in_colour),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_of_file_has_contrast_and_no_flicker(tmp_path, kind):
    WRITERS[kind](tmp_path, [thermal(7900, peak, noise=2) for peak in (8150, 8230, 8190)])
    session = stage(tmp_path / "s", list(tmp_path.iterdir()), None)
    first, second, third = map(contrast, images := stored(session))
    assert 150 < first < third < second and is_steady(images)
    assert not any(is_plain(path) for path in tmp_path.glob("*.*"))


def marred(where, value, kind=np.uint16, noise=3):
    frames = [thermal(30000, 30300, kind, noise, seed) for seed in range(3)]
    frames[1][where] = value
    return frames


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize(
    ("where", "value", "kind"),
    [
        (np.s_[::7, ::9], 61234, np.uint16),
        (np.s_[2:4, 2:4], 17, np.uint16),
        (np.s_[:, 10], 45000, np.uint16),
        (np.s_[2:7, 2:7], 50000, np.uint16),
        (np.s_[:, :25], 0, np.uint16),
        (np.s_[:15], 65535, np.uint16),
        (np.s_[:15], -9999, np.float32),
        (np.s_[:15], -3.4e38, np.float32),
        (np.s_[:15], -1.7e308, np.float64),
        (np.s_[:15], np.nan, np.float32),
        (np.s_[:15], np.inf, np.float32),
    ],
)
def test_hot_pixels_and_no_data_values_do_not_flatten_it(where, value, kind, noise):
    images = shown(marred(where, value, kind, noise))
    assert min(map(contrast, images)) > 70 and is_steady(images)


@pytest.mark.parametrize("outlier", [0, 65535, 100, np.linspace(1, 65000, 96)])
def test_one_outlier_frame_does_not_flatten_the_rest(outlier):
    frames = [thermal(30000, 30300, noise=3, seed=seed) for seed in range(20)]
    frames[0][:] = outlier
    assert min(map(contrast, shown(frames)[1:])) > 40


@pytest.mark.parametrize(("side", "noise"), [(2, 0), (4, 0), (2, 5), (4, 5)])
def test_a_tiny_object_stands_out(side, noise):
    values = np.tile(thermal(9000, 9000, noise=noise), (8, 6))
    values[101 : 101 + side, 101 : 101 + side] = 9500
    (image,) = shown([values])
    assert image[102, 102, 0] - np.median(image) > 100


def test_images_that_are_far_apart_share_a_scale_and_keep_their_contrast():
    cold, hot = shown([thermal(7900, 8300), thermal(51400, 51900)])
    assert min(contrast(cold), contrast(hot)) > 100 and cold.max() < hot.min()


@pytest.mark.parametrize("convert", [lambda v: v * np.uint16(257), np.uint16, lambda v: v / 255])
def test_an_ordinary_photo_looks_as_it_does_in_8_bits(convert):
    photo = cv2.resize(np.random.default_rng(0).integers(40, 220, (6, 6, 3), np.uint8), (90, 60))
    assert np.array_equal(shown([convert(photo)])[0], photo)


@pytest.mark.parametrize("tag", range(1, 9))
def test_deep_colour_keeps_its_channels_and_is_turned_as_8_bits_are(tmp_path, tag):
    red = np.zeros((40, 60, 3), np.uint8)
    red[:20, :30, 0] = 255
    (exif := Image.Exif())[0x0112] = tag
    Image.fromarray(red).save(tmp_path / "8.png", exif=exif)
    deep, turn = red[..., ::-1] * np.uint16(16), np.frombuffer(exif.tobytes()[6:], np.uint8)
    cv2.imwriteWithMetadata(str(tmp_path / "16.png"), deep, [cv2.IMAGE_METADATA_EXIF], [turn])
    assert np.array_equal(*stored(stage(tmp_path / "s", tmp_path, None)))


def save_tiff(path, values, photometric, planar=False, extra=()):
    """One deflated strip for each plane, in the byte order of the (height, width, bands) values."""
    order, (height, width, bands) = ">" if values.dtype.byteorder == ">" else "<", values.shape
    planes = [values[..., band] for band in range(bands)] if planar else [values]
    strips = [zlib.compress(plane.tobytes()) for plane in planes]
    lengths = list(map(len, strips))
    tags = {256: [width], 257: [height], 258: [8 * values.itemsize] * bands, 259: [8]}
    tags |= {262: [photometric], 273: (8 + np.cumsum([0, *lengths[:-1]])).tolist(), 277: [bands]}
    tags |= {278: [height], 279: lengths, 284: [1 + planar], **({338: extra} if extra else {})}
    tags[339] = [1 + "uif".index(values.dtype.kind)] * bands
    data, entries = b"".join(strips), b""
    for tag, numbers in tags.items():
        packed = struct.pack(f"{order}{len(numbers)}I", *numbers)
        place = packed if len(numbers) == 1 else struct.pack(f"{order}I", 8 + len(data))
        data, entries = (
            data + packed,
            entries + struct.pack(f"{order}HHI4s", tag, 4, len(numbers), place),
        )
    header = struct.pack(f"{order}2sHI", b"MM" if order == ">" else b"II", 42, 8 + len(data))
    path.write_bytes(header + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))


SCENE = thermal(7900, 8150)[..., None]
LAYOUTS = {
    "big-endian floats": (SCENE.astype(">f4"), 1),
    "big-endian signed": (SCENE.astype(">i2"), 1),
    "beyond 31 bits": (SCENE.astype("u4") * 266_000, 1),
    "white is zero": (~SCENE, 0),
    "planes": (in_colour(SCENE), 2, True),
    "an infrared band": (np.dstack([SCENE] * 4), 2, False, [0]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tiffs_from_scientific_tools(tmp_path, layout):
    save_tiff(tmp_path / "a.tif", *LAYOUTS[layout])
    (image,) = stored(stage(tmp_path / "s", tmp_path, None))
    assert np.array_equal(image, shown([SCENE[..., 0]])[0])


@pytest.mark.parametrize(
    "layout", [(np.dstack([SCENE] * 6), 1), (in_colour(SCENE).astype("f4"), 2, True)]
)
def test_a_tiff_that_would_be_jumbled_is_refused(tmp_path, layout):
    save_tiff(tmp_path / "a.tif", *layout)
    with pytest.raises(IsaError, match="these bands"):
        stage(tmp_path / "s", tmp_path, None)


@given(st.sampled_from(["u2", "i2", "i4", "f4", "f8"]).flatmap(lambda k: arrays(k, (3, 5, 4))))
def test_a_larger_value_is_never_darker(values):
    levels = np.array(shown(list(values)))[..., 0]
    real = np.abs(values.astype(float)) < 1e19
    assert (np.diff(levels[real][values[real].argsort()].astype(int)) >= 0).all()


def test_files_that_are_added_take_the_scale_and_change_no_pixel(tmp_path, isa):
    (folder := tmp_path / "media").mkdir()
    frames = [thermal(7900, peak) for peak in (8150, 8230, 12000)] + [thermal(51400, 51900)]
    WRITERS["png"](folder, frames[:2])
    before = stored(session := stage(tmp_path / "s", folder, None))
    WRITERS["png"](folder, frames)
    assert "leave 3.png flat" in isa("add", session.path, folder).stderr
    after = stored(session)
    assert np.array_equal(after[:2], before) and is_steady(after[:3])
    assert min(map(contrast, after)) > 150


@pytest.mark.parametrize("kind", ["rgb png", "pages", "grey video"])
def test_the_request_the_scan_and_the_export_see_the_same_pixels(tmp_path, quick, kind):
    (folder := tmp_path / "media").mkdir()
    WRITERS[kind](folder, [thermal(7900, peak) for peak in (8000, 8100, 8200)])
    session = Session.create(tmp_path / "s", folder, ["warm"], **quick | {"budget": 3})
    session.step()
    session.auto()
    session.export(tmp_path / "set", "coco", images=True)
    (clip,), expected = session._workspace.clips, np.array([85, 170, 255])
    exported = sorted((tmp_path / "set" / "images").rglob("*.*"))
    assert np.allclose([contrast(cv2.imread(str(path))) for path in exported], expected, atol=2)
    for entry in request_of(session)["images"]:
        image = cv2.imread(str(folder_of(session) / entry["file_name"]))
        assert abs(contrast(image) - expected[entry["frame_index"]]) <= 2
    scanned = (cv2.resize(session.view.images().thumbnail(clip, at), (96, 64)) for at in range(3))
    assert np.allclose(list(map(contrast, scanned)), expected, atol=2)
