"""The line of keys. Textual's own footer cuts a key in half, and is slow to rebuild."""

from textual.content import Content
from textual.widget import Widget


class Keys(Widget):
    """As many as fit, the page's own first. The help screen has them all."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        line, named = Content(), set()
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.description not in named:
                named.add(binding.description)
                key = self.app.get_key_display(binding)
                longer = Content.assemble(
                    line, " ", (key, "bold $text-accent"), " ", binding.description
                )
                if longer.cell_length > self.size.width:
                    break
                line = longer + " " * self.screen.has_class("-wide")
        return line
