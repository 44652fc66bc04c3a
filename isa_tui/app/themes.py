"""SSH does not say that a terminal has true colour, so these keep to the 256 that any has."""

from textual.theme import Theme

DARK = Theme(
    "isa-dark",
    primary="#0087d7",
    accent="#ffaf5f",
    warning="#ffaf5f",
    error="#d75f5f",
    success="#5faf5f",
    foreground="#e4e4e4",
    background="#121212",
    surface="#1c1c1c",
    panel="#303030",
    variables={"block-cursor-blurred-background": "#3a3a3a", "scrollbar": "#585858"},
)
LIGHT = Theme(
    "isa-light",
    primary="#005faf",
    accent="#d75f00",
    warning="#d78700",
    error="#af0000",
    success="#008700",
    foreground="#1c1c1c",
    background="#eeeeee",
    surface="#e4e4e4",
    panel="#d0d0d0",
    dark=False,
    variables={"block-cursor-blurred-background": "#c6c6c6", "scrollbar": "#949494"},
)
