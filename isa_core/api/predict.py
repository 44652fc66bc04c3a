"""`isa predict`: labelling footage with a model as it is, in a session that is thrown away."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from exchange.document import Document
from exchange.errors import IsaError
from exchange.files import digest
from isa_core.api.export.outputs import Outputs
from isa_core.api.export.protection import Protected, Sources
from isa_core.api.export.subsets import Subset
from isa_core.api.export.target import Target
from isa_core.api.export.writing import Exporter, check_target, choose_format
from isa_core.api.session import AnyPath, AnyPaths, as_paths
from isa_core.engine.round import label_all
from isa_core.engine.runtime import Runtime
from isa_core.media.excerpts import Selection
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace


def predict(
    model: AnyPath,
    sources: AnyPaths,
    output: AnyPath,
    *,
    classes: Sequence[str] | None = None,
    format: str | None = None,
    images: bool = False,
    folders: Literal["frames", "images"] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Document:
    """Writes the labels as `Session.export` does, and returns them. Clips are tracked.

    Without `force`, it replaces only the unchanged output of this model on these sources.
    """
    from isa_core.api.create import make_plan  # the decoders are slow to import

    path, progress = Path(output), progress or Progress()
    format = choose_format(path, format, images, 0)
    if format == "model":
        raise IsaError(
            "`predict` trains nothing, so it has no model to write. Name another format."
        )
    target = _target(path, str(model), as_paths(sources), force)
    check_target(target, format, images, 0)
    settings |= {"model": model, "training": {"self_training_iterations": 0}}
    settings |= {"cache_limit": "0 MB"}  # each frame is needed once
    plan = make_plan(path, Selection(as_paths(sources), folders), classes, settings, progress)
    for name, labels in zip(plan.classes, plan.known_as, strict=True):
        if not labels:
            raise IsaError(f"{model}: does not know the class {name!r}. Leave it out of --classes.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, where a cluster's workers can reach it too.
    with tempfile.TemporaryDirectory(prefix=".isa-predict-", dir=path.parent) as scratch:
        workspace = Workspace.create(Path(scratch), plan.classes, plan.clips, plan.settings)
        exporter = Exporter(workspace, progress, images, Subset(), val=0)
        exporter.check(target, format)
        with Runtime(workspace, progress) as runtime:
            label_all(runtime)
        return exporter.write_to(target, format, is_remembered=False)


def _target(path: Path, model: str, sources: list[Path], force: bool) -> Target:
    from isa_core.media.discovery import by_source, find_footage

    found = by_source(find_footage(sources))
    named = sorted(source.resolve() for source in sources)
    footage = Sources(
        "that is being labelled",
        {place.resolve(): [file.name for file in files] for place, files in found.items()},
        [source for source in named if source.is_dir()],
    )
    run = repr([Path(model).resolve() if Path(model).exists() else model, *named])
    outputs = Outputs(f"predict-{digest(run.encode())[:32]}")
    return Target(path, Protected(footage, model), outputs, force, "this model on this footage")
