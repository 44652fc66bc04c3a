"""In X-AnyLabeling's window: deletes a box on the first picture and marks it as checked. Prints
the classes that it showed. The window is built directly, as the launcher looks for updates."""

import json
import os
from pathlib import Path

from anylabeling import config
from anylabeling.resources import resources  # noqa: F401 (registers the icons)
from anylabeling.views.mainwindow import MainWindow
from PyQt6.QtWidgets import QApplication

app = QApplication(["xanylabeling"])
config.current_config_file = str(Path.home() / ".xanylabelingrc")
window = MainWindow(app, config=config.get_config(), filename=".")
view = window.labeling_widget.view
app.processEvents()
shown = [shape.label for shape in view.canvas.shapes]
view.canvas.select_shapes(view.canvas.shapes[:1])
view.delete_selected_shape()
view.set_annotation_checked(True)
print(json.dumps(shown), flush=True)
os._exit(0)  # Qt may crash while Python tears it down
