"""The loop that fine-tunes a whole detector. It can be resumed, and run data-parallel."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from exchange.errors import IsaError
from exchange.files import replacing
from exchange.words import counted
from isa_core.detection.detector import NotFinite
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.precision import half_precision, run_in_full, run_in_half
from isa_core.devices import release_memory, seeded
from isa_core.faults import is_out_of_memory
from isa_core.progress import Progress
from isa_core.settings import TrainingSettings
from isa_core.training.augmentation import Sample, augmented
from isa_core.training.card import saving
from isa_core.training.params import DEFAULTS, AugmentationParams

SAVE_SECONDS = 90.0
_PATIENCE = 20
"""Steps in a row that may be skipped for overflowing, as a few do in half precision."""
_CPU_MICRO_BATCH = 2
"""Images. The system kills a process that is out of memory, so there is no second try."""


class FineTuneJob(NamedTuple):
    network: Network
    settings: TrainingSettings
    samples: Sequence[Sample]
    seed: int
    share: float  # of a whole training
    state: Path
    """The checkpoint, written while it runs and when it ends."""
    augmentation: AugmentationParams = DEFAULTS.augmentation

    @property
    def steps(self) -> int:
        recipe = self.network.recipe
        passes = recipe.epochs * len(self.samples) / self.settings.batch
        return math.ceil(max(self.settings.steps, passes) * max(self.share, recipe.min_share))


class SmallerBatchNeeded(Exception):
    """One of several workers ran out of memory. The others wait for it, so all must start again."""

    def __init__(self, images: int) -> None:
        super().__init__(images)
        self.images = images


class _Loss(nn.Module):
    """The network's loss as a forward pass, which is what `DistributedDataParallel` wraps."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.weights = network, network.module

    def forward(self, batch: Sequence[Sample]) -> torch.Tensor:
        images, objects = zip(*batch, strict=True)
        try:
            return self.network.loss(self.network.pixels(np.stack(images)), objects)
        except ValueError as error:  # the matchers of transformers meet a NaN before the loss does
            if "nan" not in str(error).lower() and "invalid numeric" not in str(error):
                raise
            return math.nan * next(w for w in self.parameters() if w.requires_grad).sum()


class FineTuner:
    def __init__(
        self,
        job: FineTuneJob,
        progress: Progress,
        micro_batch: int | None = None,
        parallel: bool = False,
    ) -> None:
        """With `parallel`, the processes of torch's default group share each batch."""
        self.network, self.settings, self.progress = job.network, job.settings, progress
        self._job, self._skipped = job, 0
        self._loss: nn.Module = _Loss(job.network)
        self._rank = distributed.get_rank() if parallel else 0
        self._size = distributed.get_world_size() if parallel else 1
        device = self.network.device
        self._rate = self.settings.learning_rate or self.network.recipe.rate
        whole = _CPU_MICRO_BATCH if device.type == "cpu" else self.settings.batch
        self._micro_batch = micro_batch or whole
        self._scaler = torch.GradScaler(device.type, enabled=half_precision(device) is torch.half)

    def run(self) -> None:
        """Resumes from the checkpoint, if any. A step's random draws depend only on its number."""
        network, _, samples, seed, _, state, augmentation = self._job
        recipe, batch, steps = network.recipe, self.settings.batch, self._job.steps
        saves = self._rank == 0
        network.begin_training()
        optimiser = self._optimiser()
        rates = [group["lr"] for group in optimiser.param_groups]
        done, saved = load_state(state, network.module, optimiser), time.monotonic()
        if done == steps:
            network.module.eval()
            return
        if done:
            self.progress.say(f"Resuming fine-tuning from step {done} of {steps}.")
        if self._size > 1:
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)
        run_in_half(network.backbone, network.device)
        try:
            for step in self.progress.track(range(done, steps), "Fine-tuning", steps - done):
                rng = np.random.default_rng([seed, step])
                torch_seed = int(rng.integers(2**32))
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * recipe.schedule((step + 0.5) / steps)
                chosen = [samples[int(n)] for n in np.resize(rng.permutation(len(samples)), batch)]
                canvas = np.array(chosen[0].image.shape[1::-1])
                with seeded(torch_seed):
                    self._step([augmented(s, canvas, rng, augmentation) for s in chosen], optimiser)
                if saves and time.monotonic() - saved >= SAVE_SECONDS:
                    save_state(state, step + 1, network.module, optimiser)
                    saved = time.monotonic()
        finally:
            run_in_full(network.backbone)
        optimiser.zero_grad()
        network.module.eval()
        try:  # no loss has seen the last step's weights
            network.detect(samples[0].image[None])
        except NotFinite as error:
            raise self._diverged() from error
        if saves:
            save_state(state, steps, network.module, None)  # the calibration after it is slow too

    def _optimiser(self) -> torch.optim.Optimizer:
        recipe, backbone = self.network.recipe, set(self.network.backbone.parameters())
        trainable = [weight for weight in self.network.module.parameters() if weight.requires_grad]
        inner = [weight for weight in trainable if weight in backbone]
        outer = [weight for weight in trainable if weight not in backbone]
        groups = [{"params": inner}, {"params": outer, "lr": self._rate}]
        return recipe.optimiser(groups, lr=self._rate * recipe.backbone_share)

    def _step(self, batch: list[Sample], optimiser: torch.optim.Optimizer) -> None:
        own = batch[self._rank :: self._size]
        while (loss := self._gradients(own, optimiser)) is None:
            self._halve_micro_batch(len(own))
        self.progress.loss(loss)
        is_finite = math.isfinite(loss)
        if is_finite:
            self._scaler.unscale_(optimiser)
            max_norm = self.network.recipe.max_grad_norm
            norm = nn.utils.clip_grad_norm_(self.network.module.parameters(), max_norm)
            if is_finite := bool(norm.isfinite()):
                self._scaler.step(optimiser)
            self._scaler.update()
        elif self._scaler.is_enabled():  # float16 may have overflowed, at any learning rate
            run_in_full(self.network.backbone)
        self._skipped = 0 if is_finite else self._skipped + 1
        if self._skipped == min(_PATIENCE, self.settings.steps):
            raise self._diverged()

    def _diverged(self) -> IsaError:
        return IsaError(
            "Fine-tuning diverged: its output is not a number. No correction is lost. Set "
            f"`learning_rate` in isa.toml below {self._rate:g}, and run this again."
        )

    def _gradients(self, batch: list[Sample], optimiser: torch.optim.Optimizer) -> float | None:
        """Summed over parts of the batch. Returns the loss, or None if memory ran out."""
        optimiser.zero_grad()
        total = torch.zeros((), device=self.network.device)
        try:
            for start in range(0, len(batch), self._micro_batch):
                part = batch[start : start + self._micro_batch]
                is_last = start + len(part) == len(batch)
                with nullcontext() if is_last or self._size == 1 else self._loss.no_sync():  # type: ignore[operator]
                    loss = self._loss(part) * len(part) / self.settings.batch
                    self._scaler.scale(loss * self._size).backward()  # the workers' are averaged
                total += loss.detach()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None
        if self._size > 1:
            distributed.all_reduce(total)
        return total.item()

    def _halve_micro_batch(self, batch: int) -> None:
        if (tried := min(self._micro_batch, batch)) == 1:
            raise IsaError(
                f"{self.network.device} has too little memory to fine-tune on one image. Nothing "
                "is lost. Run this again when other programs have freed some. Or, for a new model, "
                'lower `max_side` or set `train = "head"` in isa.toml.'
            )
        if self._size > 1:
            raise SmallerBatchNeeded(tried // 2)
        self._micro_batch = tried // 2
        release_memory(self.network.device)
        self.progress.say(
            f"Out of memory. Fine-tuning on {counted(self._micro_batch, 'image')} at a time."
        )


def save_state(
    path: Path, step: int, module: nn.Module, optimiser: torch.optim.Optimizer | None
) -> None:
    state = {f"module/{name}": value for name, value in module.state_dict().items()}
    for index, own in (optimiser.state_dict()["state"] if optimiser else {}).items():
        state |= {f"{index}/{name}": value for name, value in own.items()}
    # The copies also separate tied weights, which safetensors refuses.
    plain = torch.contiguous_format
    state = {name: value.to("cpu", memory_format=plain, copy=True) for name, value in state.items()}
    path.parent.mkdir(exist_ok=True)
    with saving(path.parent), replacing(path) as draft:
        save_file(state | {"step/": torch.tensor(step)}, draft)


def load_state(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Returns the steps that were done: 0 if the file is missing, damaged or of another network."""
    parts: dict[str, dict[str, torch.Tensor]] = {}
    try:
        for key, value in load(path.read_bytes()).items():
            owner, _, name = key.partition("/")
            parts.setdefault(owner, {})[name] = value
    except (FileNotFoundError, SafetensorError):
        return 0
    step, weights = int(parts.pop("step")[""]), parts.pop("module")
    shapes = ({k: v.shape for k, v in state.items()} for state in (weights, module.state_dict()))
    if next(shapes) != next(shapes):
        return 0
    module.load_state_dict(weights)
    moments = {int(index): own for index, own in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return step
