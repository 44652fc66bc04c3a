"""What each editor needs in a round's folder, and the annotator's instructions for it."""

import re
from dataclasses import dataclass
from typing import Literal

Extra = Literal["labelme", "voc", "label-studio", "cvat", "polygons"]


@dataclass(frozen=True)
class Editor:
    title: str
    opening: str
    """How to get the images and the proposals on the screen."""
    submitting: str
    extra: Extra | None = None
    """What it needs besides the images and a plain request.json."""
    omits_empty: bool = False
    """Its export leaves out an image whose boxes were all deleted."""

    @property
    def saves_in_place(self) -> bool:
        return self.extra in ("labelme", "voc")


_EXPORT_ALL = (
    "Every image in the export counts as checked, opened or not, so export only when you "
    "have seen them all."
)
_LEFT_OUT = (
    "The export leaves out images that have no boxes. For each image with no objects, put an "
    "empty file with its name and the ending .txt (such as {stem}.txt) into the folder done."
)
_TICKED = (
    "Do this also on images that needed no change. Your changes are saved as you go, and an "
    "image is submitted as soon as it is {}."
)

EDITORS = {
    "labelme": Editor(
        "labelme",
        "In this folder, run `labelme . --labels classes.txt`.",
        'Tick "reviewed" under Flags on each image. ' + _TICKED.format("ticked"),
        "labelme",
    ),
    "x-anylabeling": Editor(
        "X-AnyLabeling",
        "In this folder, run `xanylabeling --filename . --labels classes.txt`. Do not import "
        "request.json.",
        "Mark each image as checked (Ctrl+Alt+K). "
        + _TICKED.format("marked")
        + " This editor saves files that only you can read. If someone else collects them, run "
        "`chmod g+r *.json` here.",
        "labelme",
    ),
    "cvat": Editor(
        "CVAT",
        "Make a project with no labels. Under its Actions, choose Import dataset, the format "
        "COCO 1.0, and cvat-upload.zip. Draw shapes, not tracks, and do not group "
        "them: CVAT repeats a track on later images, and merges a group into one box.",
        "Save, then export the job as COCO 1.0 or CVAT for images 1.1, without images, and put "
        "the zip into the folder done. " + _EXPORT_ALL,
        "cvat",
    ),
    "makesense": Editor(
        "makesense.ai",
        "Drop the images in and choose Object Detection. Choose Actions > Import Annotations, "
        "COCO, and request.json.",
        "Choose Actions > Export Annotations, a single CSV file, and put it into the folder "
        f"done. {_EXPORT_ALL} {_LEFT_OUT}",
        omits_empty=True,
    ),
    "fiftyone": Editor(
        "FiftyOne",
        "In this folder, run `dataset = fo.Dataset.from_dir("
        "dataset_type=fo.types.COCODetectionDataset, "
        'data_path=".", labels_path="request.json", label_types="detections")`.',
        "Run `dataset.export(dataset_type=fo.types.COCODetectionDataset, "
        'labels_path="done/YOUR-NAME.json")`, with a name that nobody else uses. ' + _EXPORT_ALL,
    ),
    "labelimg": Editor(
        "labelImg",
        "In this folder, run `labelImg . classes.txt .` and keep the format at PascalVOC.",
        "Save each image (Ctrl+S) and verify it (Space), also if it needed no change. "
        "An image is submitted as soon as it is verified.",
        "voc",
    ),
    "label-studio": Editor(
        "Label Studio",
        "Start it with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true, and with "
        "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT set to the folder that holds {round}. Make a "
        "project, and paste label-config.xml as its labeling setup (Custom template). Under "
        "Settings > Cloud Storage, add {round} as a Local files source, and do not sync it. "
        "Then import tasks.json, and choose Label All Tasks.",
        "Submit each task, also if it needed no change. Export as JSON (not COCO, which cannot "
        "say which tasks were opened), and put the file into the folder done. Only submitted "
        "tasks count.",
        "label-studio",
    ),
    "via": Editor(
        "VIA 2",
        "Add the images with Project > Add local files. Choose Annotation > Import "
        "Annotations (COCO format), and request.json. The boxes appear as polygons. Give every "
        "new box a class: VIA leaves out a box that has none.",
        "Choose Annotation > Export Annotations (COCO format), and put the file into the folder "
        "done. " + _EXPORT_ALL,
        "polygons",
    ),
    "coco-annotator": Editor(
        "COCO Annotator",
        "Make a dataset with the classes above, copy the images into its folder and scan it. "
        "Then choose Import COCO, once, and request.json.",
        "Choose Export COCO, download the export and put it into the folder done. "
        f"{_EXPORT_ALL} {_LEFT_OUT}",
        "polygons",
        omits_empty=True,
    ),
    "roboflow": Editor(
        "Roboflow",
        "Upload the images together with request.json.",
        "Make a version with no resizing, cropping or augmentation. Download it as COCO, and put "
        "the zip into the folder done. " + _EXPORT_ALL,
    ),
}

ANY = "any"
"""The default: a folder that several editors open as it is."""

_CVAT_WITHOUT_ZIP = Editor(
    "CVAT",
    "Make a task from the images, with the classes above as its labels. Under its Actions, "
    "choose Upload annotations, the format COCO 1.0, and request.json. Draw shapes, not "
    "tracks, and do not group them.",
    EDITORS["cvat"].submitting,
)


def editors_for(name: str) -> list[Editor]:
    if name != ANY:
        return [EDITORS[name]]
    with_sidecars = EDITORS["labelme"], EDITORS["x-anylabeling"]
    return [*with_sidecars, _CVAT_WITHOUT_ZIP, EDITORS["makesense"], EDITORS["fiftyone"]]


def check_editor(value: object) -> str:
    """The editor's name as isa spells it, from `labelImg` or `Label Studio` too."""
    names = {re.sub("[^a-z]", "", name): name for name in (ANY, *EDITORS)}
    if name := names.get(re.sub("[^a-z]", "", str(value).lower())):
        return name
    raise ValueError(f"{value!r} is none of {', '.join(names.values())}")
