"""Results, as text and as JSON, on stdout."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from isa_core import Activity, Effort, Estimate, Evaluation, Status
from isa_core.api import counted, listed
from isa_tui.terminal import inform, print_result

_SUSPECTS_SHOWN = 20


def print_json(data: dict[str, Any]) -> None:
    click.echo(json.dumps(data, indent=2, default=str))


def print_next_step(status: Status) -> None:
    for problem in status.problems:
        inform(f"Problem: {problem}")
    if status.suspects:
        frames = listed([suspect.frame for suspect in status.suspects])
        inform(f"Suspect: {frames} may have been reviewed carelessly. See `isa status`.")
    if status.state == "done":
        inform(f"Done: reviewed {status.reviewed_frames:,} of {counted(status.frames, 'frame')}.")
        inform(status.finish)
        if status.estimate:
            inform(f"Estimated quality: {describe_estimate(status.estimate)}")
    inform(f"Next: {status.next}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Left-aligned."""
    print_result("\n".join(line.rstrip() for line in _table([header, *rows], right=False)))


def print_status(status: Status, activity: Activity) -> None:
    engine = " (an engine is running)" if status.engine_running else ""
    drafts = f", {status.draft_frames} edited and not submitted" if status.draft_frames else ""
    if status.incomplete_frames:
        drafts += f", {status.incomplete_frames} of them before a change of classes or zones"
    pending = f", {status.unlabelled_frames} not labelled yet" if status.unlabelled_frames else ""
    lines = [
        f"State:    {status.state}{engine}",
        f"Classes:  {', '.join(status.classes)}",
        f"Frames:   {status.frames}{pending}",
        f"Reviewed: {status.reviewed_frames}{drafts}",
        f"Finish:   {status.finish}",
    ]
    if status.frames_left:
        lines.append(f"Left:     about {counted(status.frames_left, 'frame')} to review")
    if status.reviewed_frames < status.frames:
        lines.append(f"Quality:  {describe_estimate(status.estimate)}")
    if status.estimate and len(status.classes) > 1:
        lines += [f"          {name}: F1 {f1}" for name, f1 in status.estimate.classes.items()]
    if activity.stage:
        lines.append(f"Engine:   {activity.stage}, {activity.done}/{activity.total or '?'}")
    elif activity.error:
        lines.append(f"Engine:   failed. {activity.error}")
    if status.rounds:
        header = ("round", "frames", "reviewed", *asdict(status.rounds[0].edits))
        rows = [(r.number, r.frames, r.reviewed_frames, *astuple(r.edits)) for r in status.rounds]
        lines += ["", *_table([header, *rows]), ""]
    if status.annotators:
        header = ("annotator", "waiting", "reviewed", *asdict(status.annotators[0].edits))
        people = [
            (a.name, a.waiting_frames, a.reviewed_frames, *astuple(a.edits))
            for a in status.annotators
        ]
        lines += [*_table([header, *people]), ""]
    lines += [f"Suspect: {suspect}" for suspect in status.suspects[:_SUSPECTS_SHOWN]]
    if status.suspects:
        more = len(status.suspects) - _SUSPECTS_SHOWN
        lines += [f"         {more:,} more are in --json."] * (more > 0)
        lines.append(
            "         For each: isa decide ask to look again, isa withdraw to drop it, or "
            "isa decide accept if it is right."
        )
    lines += [f"Problem: {problem}" for problem in status.problems]
    print_result("\n".join([*lines, f"Next: {status.next}"]))


def print_evaluation(result: Evaluation) -> None:
    header = ("class", "precision", "recall", "F1", "AP", "AP50", "SIU", "region IoU")
    rows = [
        (name, *("-" if value is None else f"{value:.3f}" for value in astuple(scores)))
        for name, scores in [*result.classes.items(), ("mean", result.mean)]
    ]
    counts = result.counts
    summary = (
        f"{counted(result.frames, 'frame')} at IoU {result.tolerance}: TP {counts.right}, "
        f"FP {counts.false}, FN {counts.missed}; F1 {counts.f1:.3f}."
    )
    print_result("\n".join([*_table([header, *rows]), "", summary]))


def describe_estimate(estimate: Estimate | None) -> str:
    if not estimate:
        return "no estimate until more proposals have been corrected"
    basis = f"all labels, from {counted(estimate.frames, 'corrected frame')}"
    if estimate.is_audit:
        basis = f"the unreviewed labels, from {counted(estimate.frames, 'random frame')}"
    return (
        f"F1 {estimate.f1}, precision {estimate.precision}, recall {estimate.recall}; "
        f"95% intervals for {basis}"
    )


def describe_effort(effort: Effort) -> str:
    when = f"After round {effort.round}:" if effort.round else "Before round 1:"
    identities = "" if effort.idf1 is None else f"IDF1 {effort.idf1:.3f}, "
    return (
        f"{when:15} opened {effort.opened:4.1f}% ({counted(effort.frames_opened, 'frame')}), "
        f"edits {effort.edits:4.1f}% ({effort.edits_made}), "
        f"F1 {effort.f1:.3f}, {identities}total {effort.total:.1f}%, work {effort.work:.1f}%"
    )


def _table(rows: Sequence[Sequence[object]], right: bool = True) -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            " " * (width - cell_len(cell)) + cell if right else set_cell_size(cell, width)
            for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    ]
