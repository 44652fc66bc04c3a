"""In labelImg's window: deletes a box on the first picture, saves and verifies it, and only
verifies the second. Prints the classes that each picture showed."""

import json
import os

from labelImg.labelImg import get_main_app

app, window = get_main_app(["labelImg", ".", "classes.txt", "."])
app.processEvents()
shown = []
for deletes in (True, False):
    shown.append([shape.label for shape in window.canvas.shapes])
    if deletes:
        window.canvas.select_shape(window.canvas.shapes[0])
        window.delete_selected_shape()
        window.save_file()
    window.verify_image()
    window.open_next_image()
print(json.dumps(shown), flush=True)
os._exit(0)  # Qt may crash while Python tears it down
