"""In labelme's window: drags a box and draws one on the first picture and ticks it, deletes a
box on the second without ticking, and only looks at the third. Prints what each picture showed."""

import json
import os
from pathlib import Path

from labelme.app import MainWindow
from PyQt5.QtCore import QEvent, QPointF, Qt
from PyQt5.QtGui import QMouseEvent
from PyQt5.QtWidgets import QApplication

app = QApplication([])
settings = {"labels": Path("classes.txt").read_text().splitlines(), "display_label_popup": False}
window = MainWindow(config_overrides=settings, file_or_dir=".")
window.show()
canvas, shown = window._canvas_widgets.canvas, []


def look():
    app.processEvents()
    corners = ([v for p in shape.points for v in (p.x(), p.y())] for shape in canvas.shapes)
    shown.append([[s.label, *c] for s, c in zip(canvas.shapes, corners, strict=True)])


def mouse(kind, x, y, held=Qt.NoButton):
    at = (QPointF(x, y) + canvas._compute_image_origin_offset()) * canvas.scale
    button = Qt.NoButton if kind == QEvent.MouseMove else Qt.LeftButton
    app.sendEvent(canvas, QMouseEvent(kind, at, button, held, Qt.NoModifier))


def drag(start, end):
    mouse(QEvent.MouseMove, *start)
    mouse(QEvent.MouseButtonPress, *start, Qt.LeftButton)
    if end != start:
        mouse(QEvent.MouseMove, *end, Qt.LeftButton)
    mouse(QEvent.MouseButtonRelease, *end)


look()
drag((340, 230), (350, 220))
window._docks.unique_label_list.setCurrentRow(0)
window._actions.create_rectangle_mode.trigger()
for corner in ((440, 40), (400, 10)):
    drag(corner, corner)
checkbox = window._docks.flag_list.item(0)
assert checkbox.text() == "reviewed"
checkbox.setCheckState(Qt.Checked)

window._actions.open_next_img.trigger()
look()
canvas.select_shapes(canvas.shapes[:1])
window.remove_labels(canvas.delete_selected())
window.mark_dirty()

window._actions.open_next_img.trigger()
look()
print(json.dumps(shown), flush=True)
os._exit(0)  # Qt may crash while Python tears it down
