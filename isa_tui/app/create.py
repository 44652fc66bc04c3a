"""`isa init` as the new-session form runs it: `python -m isa_tui.app.create FILE ARGUMENTS...`.

An error's message is written to FILE, apart from the progress on stderr.
"""

import sys
from pathlib import Path

import click

from isa_tui.cli import main

if __name__ == "__main__":
    try:
        main(["init", *sys.argv[2:]], standalone_mode=False)
    except click.ClickException as error:
        Path(sys.argv[1]).write_text(error.format_message(), "utf-8", "replace")
        sys.exit(1)
