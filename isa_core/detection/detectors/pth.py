"""The tensors in a file that `torch.save` wrote, read without unpickling it.

torchvision publishes its weights in no other form. Such a file is raw arrays, and an index in
pickle's notation. The index is only disassembled here: nothing that it names is imported or called.
"""

import math
import pickletools
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_KINDS = {"Float": "<f4", "Half": "<f2", "Double": "<f8", "Long": "<i8", "Int": "<i4"}
_STORAGES = {f"torch {name}Storage": np.dtype(code) for name, code in _KINDS.items()}
_DICT, _TENSOR = "collections OrderedDict", "torch._utils _rebuild_tensor_v2"
_VALUES = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "NONE"}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class _View(NamedTuple):
    kind: np.dtype[Any]
    storage: str
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


def read_pth(path: Path) -> dict[str, Tensor]:
    """A state dict, alone or under "model" or "state_dict". `ValueError` for anything else."""
    try:
        views, storages = _read_zip(path) if zipfile.is_zipfile(path) else _read_stream(path)
        return {name: _tensor(view, storages[view.storage]) for name, view in views.items()}
    except (LookupError, TypeError, AttributeError, RuntimeError, zipfile.BadZipFile) as error:
        raise ValueError("it is damaged, or holds no state dict") from error


def _read_zip(path: Path) -> tuple[dict[str, _View], dict[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
            raise ValueError("it is compressed, which torch.save never does")
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as index:
            views = _state_dict(_parse(index))
        keys = {view.storage for view in views.values()}
        return views, {key: archive.read(f"{root}/data/{key}") for key in keys}


def _read_stream(path: Path) -> tuple[dict[str, _View], dict[str, bytes]]:
    """The format before torch 1.6: three headers, the index, the arrays' keys, and the arrays."""
    with path.open("rb") as file:
        kinds: dict[str, np.dtype[Any]] = {}
        *_, index, keys = (_parse(file, kinds) for _ in range(5))
        storages, most = {}, path.stat().st_size
        for key in keys:
            count = int.from_bytes(file.read(8), "little")
            storages[key] = file.read(min(most, count * kinds[key].itemsize))
        return _state_dict(index), storages


def _state_dict(index: Any) -> dict[str, _View]:
    state = index.get("model") or index.get("state_dict") or index
    return {name: view for name, view in state.items() if isinstance(view, _View)}


def _tensor(view: _View, storage: bytes) -> Tensor:
    values = np.frombuffer(storage, view.kind)
    if math.prod(view.shape) > len(values):
        raise ValueError("it is cut off")
    return torch.from_numpy(values.copy()).as_strided(view.shape, view.stride, view.offset)


def _parse(file: IO[bytes], kinds: dict[str, np.dtype[Any]] | None = None) -> Any:
    """Plain data, with a `_View` for each tensor. Notes each array's type in `kinds`."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    for opcode, argument, _ in pickletools.genops(file):
        match name := opcode.name:
            case "GLOBAL" if argument not in (_DICT, _TENSOR, *_STORAGES):
                raise ValueError(f"it is a pickle of more than tensors: {argument!r:.80}")
            case _ if name in _VALUES or name == "GLOBAL":
                stack.append(argument)
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case "EMPTY_DICT" | "EMPTY_LIST":
                stack.append({} if name == "EMPTY_DICT" else [])
            case "MARK":
                marks.append(len(stack))
            case "TUPLE":
                stack.append(tuple(take(len(stack) - marks.pop())))
            case _ if name in _TUPLES:
                stack.append(tuple(take(_TUPLES[name])))
            case "APPEND" | "APPENDS":
                items = take(1 if name == "APPEND" else len(stack) - marks.pop())
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = take(2 if name == "SETITEM" else len(stack) - marks.pop())
                pairs = zip(items[::2], items[1::2], strict=True)
                stack[-1].update(pair for pair in pairs if isinstance(pair[0], str))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "BINPERSID":
                kind, key = map(str.__str__, stack.pop()[1:3])
                stack.append((_STORAGES[kind], key))
                if kinds is not None:
                    kinds[key] = _STORAGES[kind]
            case "REDUCE":
                function, args = take(2)
                stack.append(_View(*args[0], *args[1:4]) if function == _TENSOR else {})
            case "BUILD":
                stack.pop()  # the modules' version numbers
            case "PROTO" | "STOP":
                pass
            case _:
                raise ValueError(f"it is a pickle of more than tensors: {name}")
    return stack.pop()
