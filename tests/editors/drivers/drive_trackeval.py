"""FOLDER SEQUENCE: scores a MOT export, as a tracker's output, against itself as the truth."""

import json
import shutil
import sys
from pathlib import Path

import trackeval

folder, sequence = sys.argv[1:]
Path("trackers/isa/data").mkdir(parents=True)
shutil.copy(Path(folder, sequence, "gt", "gt.txt"), f"trackers/isa/data/{sequence}.txt")
places = {"GT_FOLDER": folder, "TRACKERS_FOLDER": "trackers", "SKIP_SPLIT_FOL": True}
data = trackeval.datasets.MotChallenge2DBox(places | {"SEQ_INFO": {sequence: None}})
evaluator = trackeval.Evaluator({"PLOT_CURVES": False, "LOG_ON_ERROR": None})
results, _ = evaluator.evaluate([data], [trackeval.metrics.HOTA()])
scores = results["MotChallenge2DBox"]["isa"][sequence]["pedestrian"]
counts = {key: int(scores["Count"][key]) for key in ("GT_Dets", "GT_IDs")}
print(json.dumps(counts | {"HOTA": float(scores["HOTA"]["HOTA"].mean())}))
