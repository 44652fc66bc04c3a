"""The widget that shows a frame. Decoding and rendering happen off the event loop."""

import textwrap
from functools import cached_property, partial
from typing import NamedTuple

from rich.segment import Segment
from textual.strip import Strip

from isa_core import Boxes, Session
from isa_core.api import Array, Clip, FrameImages, hatched
from isa_tui.app.session.rendering import Colours, fitted, render_frame, zoomed
from isa_tui.app.workers import WorkerCallback, WorkerHost
from isa_tui.terminal import plain


class Scene(NamedTuple):
    clip: Clip
    position: int
    boxes: Boxes
    selected: int | None
    zoom: bool


class FrameView(WorkerHost):
    """Renders one scene at a time, and skips those that were replaced meanwhile."""

    ALLOW_SELECT = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._colours: Colours = "all" if self.app.console.color_system == "truecolor" else "few"
        if self.app.no_color:
            self._colours = "none"
        self._scene: Scene | None = None
        self._strips: list[Strip] = []
        self.busy = self.auto_links = False

    @cached_property
    def _images(self) -> FrameImages:
        return self._session.view.images()

    def show(self, scene: Scene) -> None:
        self._scene = scene
        if not self.busy and self.size.area:
            self.busy = True
            viewport = self.size.width, 2 * self.size.height
            render = partial(self._render_scene, scene, viewport)
            self.run_in_thread(render, partial(self._ended, scene), partial(self._failed, scene))

    def on_resize(self) -> None:
        if self._scene:
            self.show(Scene(*self._scene))

    def on_unmount(self) -> None:
        self._scene = None

    def render_line(self, y: int) -> Strip:
        width, background = self.size.width, self.visual_style.rich_style
        line = y - (self.size.height - len(self._strips)) // 2
        if not 0 <= line < len(self._strips):
            return Strip.blank(width, background)
        strip = self._strips[line]
        margin = Strip.blank(max(0, width - strip.cell_length) // 2, background)
        return Strip.join([margin, strip]).adjust_cell_length(width, background)

    def _render_scene(self, scene: Scene, viewport: tuple[int, int]) -> None:
        """Shows the cached thumbnail first. The video is decoded only if that is too coarse."""
        clip, position, boxes, selected, zoom = scene
        frame = clip.frames[position][:2]
        region = (0.0, 0.0, float(frame[0]), float(frame[1]))
        if zoom and selected is not None:
            region = zoomed(boxes.xyxy[selected], frame, viewport)
        size = fitted(region, viewport)

        def present(pixels: Array) -> None:
            pixels = hatched(pixels, clip.zones, pixels.shape[1] / frame[0])
            strips = render_frame(pixels, frame, region, size, boxes, selected, self._colours)
            self.post_message(WorkerCallback(partial(self._present, strips)))

        small = self._images.thumbnail(clip, position)
        if small is not None:
            present(small)
            if small.shape[1] * (region[2] - region[0]) / frame[0] >= size[0]:
                return
        full = self._images.full(clip, position, lambda: self._scene is not scene)
        if full is not None:
            present(full)

    def _present(self, strips: list[Strip]) -> None:
        self._strips = strips
        self.refresh()

    def _ended(self, rendered: Scene, _: None = None) -> None:
        self.busy = False
        if self._scene and self._scene is not rendered:
            self.show(self._scene)

    def _failed(self, rendered: Scene, message: str) -> None:
        lines = textwrap.wrap(plain(message), max(10, self.size.width - 4))
        self._present([Strip([Segment(line, self.visual_style.rich_style)]) for line in lines])
        self._ended(rendered)
