"""Classifying the files in a folder of footage, mostly by extension."""

import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePath

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".pjp", ".mpo", ".png", ".apng", ".gif"),
    *(".tif", ".tiff", ".btf", ".tf8", ".webp", ".avif", ".avifs", ".heic", ".heif", ".hif"),
    *(".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".bmp", ".dib", ".tga", ".pcx", ".qoi"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".sgi", ".ras", ".dpx", ".exr", ".hdr"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mj2", ".mkv", ".webm", ".nut"),
    *(".avi", ".divx", ".flv", ".wmv", ".asf", ".ogv", ".ogm", ".rm", ".rmvb", ".mxf", ".dv"),
    *(".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".vob", ".mod", ".tod", ".wtv", ".dav", ".insv"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".h264", ".264", ".h265", ".265", ".hevc", ".ivf", ".y4m"),
    *(".mjpeg", ".mjpg"),
}
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".gpr", ".iiq", ".nef", ".nrw"),
    *(".orf", ".pef", ".raf", ".rw2", ".sr2", ".srw", ".x3f", ".braw", ".r3d"),
}
"""Cameras' raw formats, of which the decoders would give only the embedded preview."""
PREVIEW_SUFFIXES = {".thm", ".lrv", ".lrf"}
"""A camera's small copies of a video."""

_THUMBNAIL_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif"}
"""A TIFF or a HEIC that is named as a video is, such as a Live Photo's, is footage."""
_OTHER_FOOTAGE = {
    *(".raw", ".yuv", ".jxl", ".jxr", ".psd", ".svg", ".pdf", ".dcm", ".nii", ".fits", ".czi"),
    *(".nd2", ".lif", ".svs", ".seq", ".csq", ".cine", ".bag", ".npy", ".ogg", ".swf"),
}
_NO_FOOTAGE = {
    *(".txt", ".json", ".jsonl", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".names", ".labels"),
    *(".md", ".ini", ".log", ".srt", ".xmp", ".aae", ".gpx", ".cache", ".db", ".sqlite", ".lnk"),
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".parquet", ".pyc", ".ico"),
    *(".pt", ".pth", ".onnx", ".weights", ".safetensors"),
    *(".wav", ".mp3", ".m4a", ".aac", ".flac"),
}
_ARTWORK = r"(?:thumb(?:nail)?|poster|cover|folder|fanart|preview)"
_SNIFFED_BYTES = 512


def are_thumbnails(images: Collection[Path], videos: Collection[Path]) -> bool:
    """Whether every image is named after one of the videos beside it, or as their artwork."""
    names = {"", *(name.casefold() for video in videos for name in (video.name, video.stem))}
    if not videos or {image.suffix.lower() for image in images} - _THUMBNAIL_SUFFIXES:
        return False
    stems = (image.stem.casefold() for image in images)
    return all(stem in names or re.sub(rf"[\W_]?{_ARTWORK}$", "", stem) in names for stem in stems)


def may_be_footage(file: Path) -> bool:
    """For a file with an extension that isa does not read. Text and labels are not."""
    suffix = file.suffix.lower()
    if suffix in RAW_SUFFIXES or suffix in _OTHER_FOOTAGE:
        return True
    if suffix in _NO_FOOTAGE:
        return False
    with suppress(OSError, zipfile.BadZipFile):
        if suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                inside = {PurePath(name).suffix.lower() for name in archive.namelist()}
            return bool(inside & (IMAGE_SUFFIXES | VIDEO_SUFFIXES | RAW_SUFFIXES))
        with file.open("rb") as content:
            return bool(re.search(rb"[\0-\x08]", content.read(_SNIFFED_BYTES)))
    return True
