"""FOLDER TARGET FORMAT: submits the first task with its first box deleted and the second as it
is, leaves the third unopened, and exports with Label Studio's converter."""

import json
import sys
from pathlib import Path

from label_studio_sdk.converter import Converter
from label_studio_sdk.label_interface import LabelInterface

folder, target = map(Path, sys.argv[1:3])
config = (folder / "label-config.xml").read_text()
tasks, interface = json.loads((folder / "tasks.json").read_text()), LabelInterface(config)
interface.validate()
valid = [interface.validate_prediction(task["predictions"][0]) for task in tasks]
for number, task in enumerate(tasks):
    regions = task["predictions"][0]["result"][number == 0 :]
    task |= {"id": number, "annotations": [{"id": number, "completed_by": 1, "result": regions}]}
    task["data"]["image"] = str(folder.parent / task["data"]["image"].split("?d=")[1])
tasks[2]["annotations"] = []
Path("tasks.json").write_text(json.dumps(tasks))
target.mkdir()
converter = Converter(config, project_dir=None, download_resources=False)
converter.convert("tasks.json", str(target), sys.argv[3], is_dir=False)
print(json.dumps(valid))
