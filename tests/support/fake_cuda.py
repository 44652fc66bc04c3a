"""A CUDA device for machines that have none. It finds mistakes of placement and precision.

All tensors are really on the CPU, so results and gradients are real. Those whose storage is marked
report a CUDA device, refuse `.numpy()`, and cannot be mixed with others. Autocast follows the CPU's
lists of operations. It says nothing of kernels, memory, streams or speed.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MAY_MIX = {"copy_", "__getitem__", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"}


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)


def _card(tensor):
    return getattr(tensor.untyped_storage(), "card", None)


class FakeCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.current, self.released = 0, 0
        self.convolutions = set()
        """The card, or None, and the dtype of each one's result."""

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        inputs = list(_tensors([args, kwargs]))
        cards = {_card(tensor) for tensor in inputs} - {None}
        card = min(cards, default=None)
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, *args, **kwargs)
        if name == "pin_memory":
            assert card is None, "only tensors on the CPU can be pinned"
            return args[0].clone()
        if card is not None:
            if function in (Tensor.device.__get__, Tensor.is_cuda.__get__, Tensor.is_cpu.__get__):
                answers = {"device": torch.device("cuda", card), "is_cuda": True, "is_cpu": False}
                return answers[function.__self__.__name__]
            if name in ("numpy", "__array__"):
                raise TypeError(f"can't convert cuda:{card} device type tensor to numpy")
            self._check_one_device(name, args, inputs, cards)
        if kwargs.get("device") is not None:
            card = self._number(torch.device(kwargs["device"]))
            kwargs = kwargs if card is None else kwargs | {"device": "cpu"}
        # Only the CPU's autocast has a rule for these, and it refuses a mix of the two half types.
        with torch.autocast("cpu", enabled=False) if name in ("cat", "stack") else nullcontext():
            result = function(*args, **kwargs)
        if name == "conv2d":
            self.convolutions.add((card, result.dtype))
        if name == "copy_":
            return result
        if name in ("as_tensor", "asarray") and card is not None and not cards:
            result = result.clone()
        return self._placed(result, card)

    def _check_one_device(self, name, args, inputs, cards):
        """Scalars, and indices into a tensor on a card, may be on the CPU."""
        operands = list(_tensors([args[0], args[2]])) if name == "__setitem__" else inputs
        strays = [tensor for tensor in operands if _card(tensor) is None and tensor.ndim]
        if name == "__getitem__" and strays and strays[0] is args[0]:
            raise RuntimeError("indices should be either on cpu or on the same device")
        if name not in _MAY_MIX and (strays or len(cards) > 1):
            raise RuntimeError(f"Expected all tensors to be on the same device: {name}")

    def _moved(self, name, tensor, *args, copy=False, **kwargs):
        if name != "to":
            args, kwargs = [name], {}
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        card = _card(tensor) if device is None else self._number(device)
        if args and isinstance(args[0], Tensor):
            card = _card(args[0])
        copy, layout = copy or card != _card(tensor), layout or torch.preserve_format
        return self._placed(tensor.to(dtype=dtype, copy=copy, memory_format=layout), card)

    def _number(self, device):
        if device.type == "cuda":
            return self.current if device.index is None else device.index

    def _placed(self, result, card):
        for tensor in _tensors(result) if card is not None else ():
            tensor.untyped_storage().card = card
        return result


@contextmanager
def fake_cuda(*capabilities):
    """A card for each, such as (9, 0). One under (8, 0) has no bfloat16."""
    fake, real_autocast = FakeCuda(), torch.autocast.__init__

    def capability(device=None):
        return capabilities[fake._number(torch.device(device or "cuda"))]

    def autocast(self, device_type, dtype=None, *rest, **options):
        if device_type == "cuda":
            assert dtype is not torch.bfloat16 or capability() >= (8, 0)
            device_type, dtype = "cpu", dtype or torch.half
        real_autocast(self, device_type, dtype, *rest, **options)

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: len(capabilities),
        "current_device": lambda: fake.current,
        "set_device": lambda device: setattr(fake, "current", device.index),
        "get_device_capability": capability,
        "get_device_name": lambda _=None: "fake card",
        "get_device_properties": lambda _=None: SimpleNamespace(total_memory=16 << 30),
        "get_arch_list": lambda: ["sm_75", "sm_90"],
        "memory_reserved": lambda _=None: 0,
        "empty_cache": lambda: setattr(fake, "released", fake.released + 1),
        "is_current_stream_capturing": lambda: False,
        "_lazy_init": lambda: None,
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, answer))
        stack.enter_context(patch.object(torch.autocast, "__init__", autocast))
        stream = SimpleNamespace(is_capturing=lambda: False)
        stack.enter_context(patch.object(torch.accelerator, "current_stream", lambda: stream))
        yield stack.enter_context(fake)
