"""The commands that check and repair the install and a session."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from isa_core import Session, examine
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import print_result, reporter


@click.command()
@click.argument("session", required=False, type=options.PATH)
@click.option(
    "--rebuild",
    is_flag=True,
    help="Rebuild a damaged database from the session's journal. Nothing is deleted.",
)
@options.model
@options.device
@options.as_json
def doctor(session: Path | None, rebuild: bool, as_json: bool, **settings: Any) -> None:
    """Check the install, the device, the model and a session.

    Exits 1 if any check fails.
    """
    if rebuild and not session:
        raise click.UsageError("--rebuild needs a SESSION.")
    findings = []
    for found in examine(session, rebuild=rebuild, progress=reporter(), **options.given(settings)):
        findings.append(found)
        if not as_json:
            print_result(f"{'ok' if found.ok else 'FAULT':5}  {found.name:8}  {found.message}")
    passed = all(found.ok for found in findings)
    if as_json:
        reports.print_json({"ok": passed, "checks": list(map(asdict, findings))})
    if not passed:
        raise SystemExit(1)


@click.command()
@options.session
@click.argument("places", metavar="PLACE...", nargs=-1, required=True, type=options.PATH)
def relocate(session: Path, places: tuple[Path, ...]) -> None:
    """Point a session to footage that has moved.

    A PLACE is a video, or a folder to search. Footage is recognised by its content.
    """
    reports.print_next_step(Session(session, reporter()).relocate(places))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script for a shell's tab completion.

    In ~/.bashrc, for example: eval "$(isa completion bash)"
    """
    if completer := get_completion_class(shell):
        click.echo(completer(context.find_root().command, {}, "isa", "_ISA_COMPLETE").source())
