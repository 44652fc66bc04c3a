"""SOURCE FORMAT [TARGET FORMAT]: prints what Datumaro finds in a data set. With a target, it moves
every turtle by 10 pixels and exports there."""

import json
import sys

import datumaro

source, source_format, *target = sys.argv[1:]
data = datumaro.Dataset.import_from(source, source_format)
names = [label.name for label in data.categories()[datumaro.AnnotationType.label]]
found, edited = [], []
for item in data:
    boxes = [a for a in item.annotations if a.type == datumaro.AnnotationType.bbox]
    shown = [box for box in boxes if not box.attributes.get("outside")]
    found.append(
        {
            "id": item.id,
            "subset": item.subset,
            "image": item.media is not None and item.media.data is not None,
            "boxes": [[names[box.label], *map(float, box.points)] for box in shown],
            "tracks": [box.attributes.get("track_id") for box in shown],
        }
    )
    moved = [box.wrap(x=box.x + 10 * (names[box.label] == "turtle")) for box in boxes]
    edited.append(item.wrap(annotations=moved))
if target:
    options = {"coco_instances": {"reindex": True}, "voc": {"label_map": "source"}}
    changed = datumaro.Dataset.from_iterable(edited, categories=data.categories())
    changed.export(*target, save_media=True, **options.get(target[1], {}))
print(json.dumps(found))
