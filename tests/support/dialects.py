"""Label files as editors write them, made with none of the product's own writers.

Each function takes {image's name: [(class, x1, y1, x2, y2), ...]} and the images' size, and
returns {file name: text}.
"""

import io
import json
import zipfile
from pathlib import PureWindowsPath
from xml.sax.saxutils import escape, quoteattr


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unpack(members, folder, encoding="utf-8"):
    for name, text in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding=encoding)


def _stem(name):
    return PureWindowsPath(name).stem


def _classes(frames):
    return sorted({box[0] for boxes in frames.values() for box in boxes}, reverse=True)


def coco(frames, size, polygons=False, info=None):
    classes, annotations = _classes(frames), []
    for image, boxes in enumerate(frames.values()):
        for label, x1, y1, x2, y2 in boxes:
            entry = {"id": 0, "image_id": image, "category_id": classes.index(label)}
            if polygons:
                entry["segmentation"] = [[x1, y1, x2, (y1 + y2) / 2], [x1, y2]]
            else:
                entry["bbox"] = [str(x1), y1, x2 - x1, y2 - y1]
            annotations.append(entry)
    images = [
        {"id": number, "file_name": name, "width": size[0], "height": size[1]}
        for number, name in enumerate(frames)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(classes)]
    data = {"info": info, "images": images, "categories": categories, "annotations": annotations}
    return {"result.json": json.dumps(data)}


def coco_polygons(frames, size):
    return coco(frames, size, polygons=True)


def labelme(frames, size, reviewed=False):
    return {
        f"{_stem(name)}.json": json.dumps(
            {
                "flags": {"reviewed": reviewed},
                "shapes": [
                    {"label": label, "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
                    for label, x1, y1, x2, y2 in boxes
                ],
                "imagePath": name,
                "imageWidth": size[0],
                "imageHeight": size[1],
            }
        )
        for name, boxes in frames.items()
    }


def voc(frames, size, verified=False):
    def entry(label, *corners):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        return (
            f"<object><name>{escape(label)}</name><difficult>Unspecified</difficult>"
            f"<bndbox>{box}</bndbox></object>"
        )

    return {
        f"{_stem(name)}.xml": (
            ('<annotation verified="yes">' if verified else "<annotation>")
            + f"<filename>{escape(name)}</filename>"
            + f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
            + "".join(entry(*box) for box in boxes)
            + "</annotation>"
        )
        for name, boxes in frames.items()
    }


def yolo(frames, size, classes=None):
    """With `classes`, they are numbered in that order and no list comes along."""
    order, (wide, high) = classes or _classes(frames), size
    files = {
        f"labels/{_stem(name)}.txt": "".join(
            f"{order.index(label)} {(x1 + x2) / 2 / wide} {(y1 + y2) / 2 / high} "
            f"{(x2 - x1) / wide} {(y2 - y1) / high}\r\n"
            for label, x1, y1, x2, y2 in boxes
        )
        for name, boxes in frames.items()
    }
    return files if classes else {"classes.txt": "\r\n".join(order)} | files


def cvat(frames, size):
    images = "".join(
        f'<image name={quoteattr(name)} width="{size[0]}" height="{size[1]}">'
        + "".join(
            f'<box label={quoteattr(label)} xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>'
            for label, x1, y1, x2, y2 in boxes
        )
        + "</image>"
        for name, boxes in frames.items()
    )
    return {"annotations.xml": f'<?xml version="1.0"?>\n<annotations>{images}</annotations>'}


def label_studio(frames, size, by=1):
    def region(label, x1, y1, x2, y2):
        wide, high = size[0] / 100, size[1] / 100
        value = {"x": x1 / wide, "y": y1 / high, "width": (x2 - x1) / wide}
        value |= {"height": (y2 - y1) / high, "rectanglelabels": [label]}
        sides = {"original_width": size[0], "original_height": size[1]}
        return {"type": "rectanglelabels", "value": value} | sides

    tasks = [
        {
            "data": {"image": f"/data/upload/1/{name}"},
            "annotations": [{"completed_by": by, "result": [region(*box) for box in boxes]}],
        }
        for name, boxes in frames.items()
    ]
    return {"project-1.json": json.dumps(tasks)}


def makesense(frames, size):
    header = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height"
    rows = [
        f"{label},{x1},{y1},{x2 - x1},{y2 - y1},{name},{size[0]},{size[1]}"
        for name, boxes in frames.items()
        for label, x1, y1, x2, y2 in boxes
    ]
    return {"labels_my-project.csv": "\n".join([header, *rows])}


def createml(frames, size):
    def entry(label, x1, y1, x2, y2):
        place = {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "width": x2 - x1, "height": y2 - y1}
        return {"label": label, "coordinates": place}

    images = [
        {"image": n, "annotations": [entry(*b) for b in boxes]} for n, boxes in frames.items()
    ]
    return {"createml.json": json.dumps(images)}


def cvat_task(frames, source="", number=1):
    return (
        f"<task><id>{number}</id><size>{frames}</size><mode>interpolation</mode>"
        f"<start_frame>0</start_frame><source>{escape(source)}</source></task>"
    )


def cvat_track(lefts, task=1):
    """`lefts` is {frame: the box's left edge, or None where it is outside}."""
    boxes = "".join(
        f'<box frame="{frame}" outside="{int(x is None)}" xtl="{x or 0}" ytl="16" '
        f'xbr="{(x or 0) + 24}" ybr="48"/>'
        for frame, x in lefts.items()
    )
    return f'<track id="0" label="fish" task_id="{task}">{boxes}</track>'


def cvat_video(meta, *tracks):
    return {"annotations.xml": f"<annotations><meta>{meta}</meta>{''.join(tracks)}</annotations>"}


def label_studio_video(address, frames, keys, seconds=None):
    """One track. `keys` is [(frame from 1, left edge in percent, enabled), ...]."""
    place = {"y": 25, "width": 25, "height": 50, "rotation": 0}
    sequence = [{"frame": frame, "x": x, "enabled": on} | place for frame, x, on in keys]
    value = {"framesCount": frames, "duration": seconds, "labels": ["fish"], "sequence": sequence}
    result = [{"type": "videorectangle", "value": value}]
    return {
        "a.json": json.dumps([{"data": {"video": address}, "annotations": [{"result": result}]}])
    }


WITH_SIZES = [coco, coco_polygons, labelme, voc, yolo, cvat, label_studio, makesense]
ALL = [*WITH_SIZES, createml]
