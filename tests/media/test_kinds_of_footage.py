"""All of the footage is used, and whatever else may be footage is named."""

import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, TiffImagePlugin

from exchange.errors import IsaError
from isa_core import Progress, Session
from isa_core.media.discovery import are_among, find_footage
from isa_core.media.images import is_plain, read_image
from isa_core.media.omissions import Omissions
from isa_core.media.sources import describe_clip, index_clips
from tests.support.heifs import save_heif
from tests.support.helpers import BOX, drop, folder_of, request_of
from tests.support.numbered import (
    encode,
    encode_streams,
    is_upright,
    number_on,
    numbered,
    save_pages,
    thermal,
    with_cover,
    with_sizes,
)
from tests.support.staging import scan, stage


class Notes(Progress):
    text = ""

    def say(self, message):
        self.text += message + "\n"


def index(*paths, folders=None):
    """The clips, and all that was said."""
    notes, omissions = Notes(), Omissions()
    clips = index_clips(find_footage(paths, notes, omissions), folders, notes, (), omissions)
    return clips, notes.text


def numbers(clip, wanted=None):
    return [number_on(image) for _, image in clip.read(wanted)]


def photo(width, height):
    blobs = np.random.default_rng(0).integers(60, 200, (4, 6, 3), np.uint8)
    return np.asarray(Image.fromarray(blobs).resize((width, height), Image.Resampling.BICUBIC))


def test_images_and_videos_of_other_extensions_are_used(tmp_path):
    extensions = ["jfif", "AVIF", "jp2", "gif", "tga", "pnm", "qoi", "jpe"]
    for number, ending in enumerate(extensions):
        Image.fromarray(numbered(number)).save(tmp_path / f"{number}.{ending}")
    save_heif(tmp_path / "8.HEIC", numbered(8))
    save_heif(tmp_path / "9.jpg", numbered(9))
    for name, codec in (("a.vob", "mpeg2video"), ("b.asf", "wmv2"), ("c.y4m", "rawvideo")):
        encode_streams(tmp_path / name, [list(map(numbered, range(3)))], codec)
    clips, said = index(tmp_path)
    assert list(map(numbers, clips)) == [list(range(10)), *[[0, 1, 2]] * 3] and not said
    assert not is_plain(tmp_path / "9.jpg")


def test_what_may_be_footage_is_named_and_labels_are_not(tmp_path):
    Image.fromarray(numbered(0)).save(tmp_path / "a.png")
    named = ["b.CR2", "c.dcm", "d.jxl", "e.unheard-of", "no ending", "f.mp4.part"]
    for name in (*named, "labels.cache", "Thumbs.db", "sound.wav"):
        (tmp_path / name).write_bytes(bytes(range(256)))
    for name in ("a.xml", "LICENSE", "obj.data", "a.png.aux", "envi.hdr"):
        (tmp_path / name).write_text("text\n")
    (tmp_path / "classes.txt").write_text("car", encoding="utf-16")
    for name, member in (("more.zip", "x/1.jpg"), ("labels.zip", "x/1.txt")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "")
    (tmp_path / "link.png").symlink_to("nowhere")
    _, said = index(tmp_path)
    told = {path.name for path in tmp_path.iterdir() if str(path) in said}
    assert told == {*named, "more.zip", "link.png"}


def test_a_folder_with_nothing_that_can_be_read_names_what_it_holds(tmp_path):
    Image.fromarray(numbered(0)).save(tmp_path / "a.nef", "TIFF")  # as its preview is stored
    with pytest.raises(IsaError, match=r"(?s)holds no videos.*a\.nef.*Convert"):
        index(tmp_path)
    with pytest.raises(IsaError, match="raw camera files"):
        index(tmp_path / "a.nef")


def test_thumbnails_go_by_their_names_and_are_named(tmp_path, isa, tiny_model):
    (media := tmp_path / "media").mkdir()
    for length, name in enumerate(("a.mp4", "b.mp4", "c.mp4"), 3):
        encode(media / name, "libx264", range(length))
    thumbnails = [media / name for name in ("a.jpg", "b.mp4.png", "c-poster.jpg", "a.THM")]
    for path in thumbnails:
        Image.fromarray(numbered(0)).save(path, "JPEG")
    options = "--classes", "bar", "--model", tiny_model, "--max-side", 64
    told = isa("init", tmp_path / "s", media, *options).stderr
    logged = isa("log", tmp_path / "s").stdout
    assert all(path.name in told and path.name in logged for path in thumbnails)
    assert Session(tmp_path / "s").add(thumbnails[0]).frames == 12 + 1
    for path in thumbnails:
        path.unlink()
    for name in ("snapshot.jpg", "a.tif"):
        Image.fromarray(numbered(0)).save(media / name)
        assert [len(clip) for clip in index(media)[0]] == [1, 3, 4, 5]
        (media / name).unlink()


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp", "a.png", "a.avif"])
def test_every_page_and_every_frame_of_an_animation_is_used(tmp_path, name):
    path = save_pages(tmp_path / name, map(numbered, range(9)), duration=100)
    for number in (20, 21):
        Image.fromarray(numbered(number)).save(tmp_path / f"{number}.png")
    session = stage(tmp_path / "s", tmp_path, None)
    folder, stack = Session(session.path)._workspace.clips
    assert (numbers(folder), numbers(stack)) == ([20, 21], list(range(9)))
    assert (stack.source, stack.kind, numbers(stack, [7, 3])) == (name, "video", [3, 7])
    assert stack.frame_rate() == (25 if name == "a.tif" else 10)
    assert session.add([tmp_path, path]).frames == 11 and not is_plain(path)
    assert are_among([path], [stack]) and not are_among([tmp_path / "20.png"], [stack])
    session.relocate(moved := path.rename(tmp_path / "renamed"))
    assert Session(session.path)._workspace.clips[1].path == moved


def test_pages_of_different_sizes_are_unrelated(tmp_path):
    pages = [numbered(1), photo(40, 90), numbered(3, (64, 32))]
    (clip,), said = index(save_pages(tmp_path / "a.tif", pages))
    assert not clip.tracked and not said
    assert all(np.array_equal(image, pages[at]) for at, image in clip.read())


@pytest.mark.parametrize("sides", [[240, 120, 60], [30, 240], [240, 30, 120]])
def test_a_pyramid_or_a_thumbnail_is_no_page(tmp_path, sides):
    save_pages(tmp_path / "a.tif", [photo(side, side * 2 // 3) for side in sides])
    stage(tmp_path / "s", tmp_path, None)
    (clip,) = Session(tmp_path / "s")._workspace.clips
    assert [image.shape for _, image in clip.read()] == [(160, 240, 3)] and clip.is_folder
    assert "a.tif" in index(tmp_path)[1] and not is_plain(tmp_path / "a.tif")


def test_what_a_file_marks_as_no_page_is_none(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", True) as file:
        for number, kind in enumerate((1, 0, 4, 2)):
            Image.fromarray(numbered(number)).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    save_pages(tmp_path / "b.png", map(numbered, range(3)), default_image=True)
    save_pages(tmp_path / "c.jpg", [numbered(7), numbered(8, (64, 32))], format="MPO")
    clips, said = index(tmp_path)
    assert list(map(numbers, clips)) == [[7], [1, 3], [1, 2]]
    assert all(name in said for name in ("a.tif", "b.png", "c.jpg"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png"])
def test_of_a_cut_off_stack_the_whole_pages_are_used(tmp_path, name):
    whole = save_pages(tmp_path / name, map(numbered, range(20))).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 7 // 11])
    (clip,), said = index(tmp_path)
    assert numbers(clip) == list(range(len(clip))) and len(clip) > 5 and "cut off" in said


CROP = b"clap", struct.pack(">8i", 100, 1, 50, 1, -10, 1, 5, 1)


@pytest.mark.parametrize(
    ("transforms", "expected"),
    [
        ([], lambda image: image),
        ([(b"irot", b"\3")], lambda image: np.rot90(image, -1)),
        ([(b"irot", b"\1"), (b"imir", b"\1")], lambda image: np.rot90(image)[:, ::-1]),
        ([CROP, (b"imir", b"\0")], lambda image: image[30:80, 15:115][::-1]),
    ],
)
def test_a_tiled_heic_is_joined_and_turned(tmp_path, transforms, expected):
    (clip,), said = index(save_heif(tmp_path / "a.heic", photo(150, 100), transforms=transforms))
    ((_, image),) = clip.read()
    assert image.shape[1::-1] == clip.frames[0][:2] and not said
    assert np.abs(image.astype(int) - expected(photo(150, 100))).mean() < 3


def test_a_heic_is_never_taken_for_a_video_of_its_first_tile(tmp_path):
    with pytest.raises(IsaError, match="HEIF image"):
        index(save_heif(tmp_path / "download", numbered(0)))


@pytest.fixture(scope="module")
def heic(tmp_path_factory):
    return save_heif(tmp_path_factory.mktemp("heic") / "a.heic", numbered(0))


@given(place=st.floats(0, 1, exclude_max=True), byte=st.none() | st.integers(0, 255))
def test_a_damaged_heic_is_read_or_refused(heic, place, byte):
    content = heic.read_bytes()
    at = int(place * len(content))
    damaged = content[:at] + (b"" if byte is None else bytes([byte]) + content[at + 1 :])
    (path := heic.with_name("b.heic")).write_bytes(damaged)
    try:
        assert read_image(path).shape[2] == 3
    except IsaError as error:
        assert "b.heic: cannot be read" in str(error)


@pytest.mark.parametrize("how", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_last_bytes_and_no_more(tmp_path, how):
    noise = np.random.default_rng(0).integers(0, 30, (240, 320, 3), np.uint8)
    Image.fromarray(photo(320, 240) + noise).save(path := tmp_path / "a.jpg", **how)
    content, whole = path.read_bytes(), read_image(path)
    for lacking in (1, 2, 6, 20):
        path.write_bytes(content[:-lacking])
        assert np.array_equal(read_image(path)[:220], whole[:220])
        assert lacking < 6 or not is_plain(path)
    restart = [content.rindex(b"\xff\xd3")] if "restart_marker_rows" in how else []
    for kept in (*restart, *(len(content) * tenths // 10 for tenths in range(1, 10))):
        path.write_bytes(content[:kept])
        with pytest.raises(IsaError, match=r"(?i)truncated"):
            read_image(path)


def test_cover_art_is_not_the_video(tmp_path):
    stage(tmp_path / "s", with_cover(tmp_path / "a.mp4", 60), None)
    (clip,) = Session(tmp_path / "s")._workspace.clips
    assert (clip.stream, len(clip), numbers(clip, [0, 59])) == (1, 60, [0, 59])
    assert "a.mp4 (cover art)" in index(tmp_path)[1]


def test_each_camera_of_a_file_is_a_clip_and_its_previews_are_none(tmp_path):
    front, rear = [numbered(n) for n in range(5)], [numbered(200 + n) for n in range(4)]
    preview = [numbered(n, (64, 32)) for n in range(5)]
    path = encode_streams(tmp_path / "car.mkv", [[photo(256, 128)], preview, front, rear])
    session = stage(tmp_path / "s", path, None)
    assert {clip.source: numbers(clip) for clip in session._workspace.clips} == {
        "car.mkv": [0, 1, 2, 3, 4],
        "car.mkv#2": [200, 201, 202, 203],
    }
    assert "a still image and a smaller copy" in index(path)[1]
    assert session.add(path).frames == 9


def test_each_frame_of_a_video_keeps_its_own_size(tmp_path, quick):
    sizes = [(128, 64), (64, 128), (128, 256)]
    path = with_sizes(tmp_path / "a.h264", sizes, 4)
    session = Session.create(tmp_path / "s", path, ["bar"], **quick | {"budget": 6})
    (clip,) = session._workspace.clips
    assert [frame[:2] for frame in clip.frames] == [size for size in sizes for _ in range(4)]
    assert "size changes: 128x64, 64x128 from frame 4 and" in describe_clip(clip, True)
    session.step()
    for entry in request_of(session)["images"]:
        image = np.asarray(Image.open(folder_of(session) / entry["file_name"]))
        assert image.shape[1::-1] == sizes[entry["frame_index"] // 4]
        assert number_on(image) == entry["frame_index"] and is_upright(image)
    session.auto()
    assert all(image.origin == "model" for image in session.labels().pictures)
    with session._workspace.reading() as tables:
        assert {4, 8} <= set(tables.labels.cuts()[0])


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_an_export_of_a_heic_or_of_unrelated_pages_can_be_imported(tmp_path, format):
    heic = save_heif(tmp_path / "a.heic", numbered(0))
    pages = save_pages(tmp_path / "b.tif", [numbered(1), photo(64, 90)])
    for path in (heic, pages):
        first, second = (stage(tmp_path / f"{path.stem}{n}", path, {0: []}) for n in (1, 2))
        drop(first, {0: [BOX]})
        scan(first)
        first.export(
            target := tmp_path / f"{path.stem}-set", format, images=True, reviewed_only=True
        )
        assert second.import_labels(target, reviewed=True).reviewed_frames == 1


def test_the_app_shows_the_frames_that_the_engine_reads(tmp_path):
    with_cover(tmp_path / "a.mp4", 3)
    save_pages(tmp_path / "b.tif", map(numbered, range(3)))
    encode_streams(tmp_path / "c.mkv", [[thermal(7900, 8150)] * 3], "ffv1", *["gray16le"] * 2)
    session = stage(tmp_path / "s", sorted(tmp_path.iterdir()), None)
    for clip in session._workspace.clips:
        assert np.array_equal(session.view.images().full(clip, 2, bool), next(clip.read([2]))[1])
    assert session.is_of(tmp_path / "b.tif", None)
