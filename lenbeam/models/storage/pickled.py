"""The tensors in a file that torch.save wrote, read without PyTorch and without running anything.

A pickle describes each tensor as a view of a storage. Since PyTorch 1.6 the file is a zip that
holds the pickle and each storage, uncompressed. Before, it was five pickles and then the storages.
"""

import io
import mmap
import pickletools
import struct
import weakref
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lenbeam.errors import ModelError

OLD_MAGIC = 0x1950A86A20F9469CFC6C
MAX_STEPS = 1_000_000  # Of one pickle. A tensor takes about 35.
ZIP_HEADER = struct.Struct("<4s22xHH")  # Its mark, and the lengths of two fields that follow it.
ZIP_MARK = b"PK\3\4"
# NumPy's name for the values of each kind of storage, and their size.
STORAGES = {
    "torch.DoubleStorage": ("float64", 8),
    "torch.FloatStorage": ("float32", 4),
    "torch.HalfStorage": ("float16", 2),
    "torch.BFloat16Storage": ("bfloat16", 2),
    "torch.LongStorage": ("int64", 8),
    "torch.IntStorage": ("int32", 4),
    "torch.ShortStorage": ("int16", 2),
    "torch.CharStorage": ("int8", 1),
    "torch.ByteStorage": ("uint8", 1),
    "torch.BoolStorage": ("bool", 1),
}
DICT = "collections.OrderedDict"
TENSOR = "torch._utils._rebuild_tensor_v2"
PARAMETERS = ("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state")
WITH_ATTRIBUTES = "torch._tensor._rebuild_from_type_v2"
NAMES = {*STORAGES, DICT, TENSOR, *PARAMETERS, WITH_ATTRIBUTES, "torch.Tensor"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}


class Storage(NamedTuple):
    key: str
    kind: str
    item_size: int
    length: int


class View(NamedTuple):
    storage: Storage
    first: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class PickledFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # It stays open, so that a file that is replaced is not read by the old one's places.
            self._file = path.open("rb")
            weakref.finalize(self, self._file.close)
            with self._map() as data:
                is_zip = data[: len(ZIP_MARK)] == ZIP_MARK
                self.views, self._starts = _zipped(self._file, data) if is_zip else _old(data)
                for storage in {view.storage for view in self.views.values()}:
                    if self._starts[storage] + storage.length * storage.item_size > len(data):
                        raise ValueError("a storage passes the file's end")
        except _Foreign as error:
            raise ModelError(f"{path} holds something besides weights: {error}") from None
        except (LookupError, TypeError, AttributeError, struct.error):
            raise ModelError(f"{path} is truncated or damaged: its parts do not fit") from None
        except (OSError, ValueError, zipfile.BadZipFile, NotImplementedError) as error:
            raise ModelError(f"{path} is truncated or damaged: {error!s:.120}") from None

    def values(self, view: View, kind: DTypeLike) -> NDArray[Any]:
        """Read-only. The file is mapped for as long as they are held."""
        size = view.storage.item_size
        start = self._starts[view.storage] + view.first * size
        try:
            return np.ndarray(
                view.shape, kind, self._map(), start, [size * n for n in view.strides]
            )
        except (OSError, ValueError, TypeError) as error:
            raise ModelError(f"{self.path} is truncated or damaged: {error}") from None

    def _map(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)


class _Foreign(Exception):
    """The file asks for more than a dictionary of tensors needs."""


class _Name(NamedTuple):
    """Stands for a class or a function."""

    text: str


_Layout = tuple[dict[str, View], dict[Storage, int]]  # And the byte at which each storage starts.


def _zipped(file: BinaryIO, data: mmap.mmap) -> _Layout:
    with zipfile.ZipFile(file) as archive:
        members = {each.filename.partition("/")[2]: each for each in archive.infolist()}

    def place(name: str) -> slice:
        if not (member := members.get(name)) or member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"it has no uncompressed {name!r}")
        start = member.header_offset + ZIP_HEADER.size
        mark, *lengths = ZIP_HEADER.unpack(data[member.header_offset : start])
        if mark != ZIP_MARK:
            raise ValueError(f"{name!r} is not where its index says")
        start += sum(lengths)
        return slice(start, start + member.file_size)

    if "byteorder" in members and data[place("byteorder")] != b"little":
        raise ValueError("its numbers are not little-endian")
    views, starts = _views(_unpickle(io.BytesIO(data[place("data.pkl")]))), {}
    for storage in {view.storage for view in views.values()}:
        found = place(f"data/{storage.key}")
        if found.stop - found.start != storage.length * storage.item_size:
            raise ValueError("a storage has the wrong size")
        starts[storage] = found.start
    return views, starts


def _old(data: mmap.mmap) -> _Layout:
    if data[:1] != b"\x80" or _unpickle(data) != OLD_MAGIC:
        raise ValueError("torch.save did not write it")
    storages: dict[str, Storage] = {}
    _version, _machine, content, keys = (_unpickle(data, storages) for _ in range(4))
    start, starts = data.tell(), {}
    for storage in (storages[_text(key)] for key in keys):
        if int.from_bytes(data[start : start + 8], "little") != storage.length:
            raise ValueError("a storage has the wrong size")
        starts[storage] = start + 8
        start += 8 + storage.length * storage.item_size
    return _views(content), starts


def _views(content: object) -> dict[str, View]:
    if not isinstance(content, dict):
        raise _Foreign("it is not a dictionary of tensors")
    return {name: value for name, value in content.items() if isinstance(value, View)}


def _unpickle(data: Any, storages: dict[str, Storage] | None = None) -> Any:
    """Follows the steps that a state dict takes, and calls nothing that the file names.

    pickle.Unpickler can refuse names too, but a few wrong bytes make it take all memory or crash.
    """
    stack: list[Any] = []
    below: list[list[Any]] = []  # The stack as it was at each mark.
    memo: dict[object, Any] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        if count > MAX_STEPS:
            raise _Foreign(f"its pickle has over {MAX_STEPS:,} steps")
        if pickletools.markobject in opcode.stack_before:
            items, stack = stack, below.pop()
        else:
            items = []
        match step := opcode.name:
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case _ if step in _LITERALS or step in _CONSTANTS:
                stack.append(_CONSTANTS.get(step, argument))
            case "MARK":
                below.append(stack)
                stack = []
            case "TUPLE":
                stack.append(tuple(items))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                size = int(step[-1])
                stack[-size:] = [tuple(stack[-size:])]
            case "EMPTY_DICT" | "EMPTY_LIST":
                stack.append({} if step == "EMPTY_DICT" else [])
            case "APPEND" | "APPENDS":
                items = items if step == "APPENDS" else [stack.pop()]
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = items if step == "SETITEMS" else [stack.pop(-2), stack.pop()]
                stack[-1].update(zip(map(_text, items[::2]), items[1::2], strict=True))
            case "GLOBAL":
                stack.append(_name(*_text(argument).split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(_name(stack.pop(-2), stack.pop()))
            case "REDUCE":
                stack.append(_call(stack.pop(-2), stack.pop()))
            case "BINPERSID":
                stack.append(storage := _storage(stack.pop()))
                if storages is not None:
                    storages[storage.key] = storage
            case "BUILD":  # A state dict's attributes, which hold its modules' versions.
                stack.pop()
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise _Foreign(f"its pickle has the step {step}")
    return stack.pop()


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise _Foreign("it has a name that is not text")
    return value


def _name(module: object, name: object) -> _Name:
    if (text := f"{_text(module)}.{_text(name)}") not in NAMES:
        raise _Foreign(f"it names {text[:80]!r}")
    return _Name(text)


def _storage(description: object) -> Storage:
    match description:
        case ("storage", _Name(kind), str(key), _, int(length), *rest) if not any(rest):
            return Storage(key, *STORAGES[kind], length)
    raise ValueError("a storage is wrongly described")


def _call(function: object, arguments: object) -> object:
    name = function.text if isinstance(function, _Name) else None
    match arguments:
        case () if name == DICT:
            return {}
        case (View() as view, *_) if name in PARAMETERS:
            return view
        case (_Name() as inner, _, given, _) if name == WITH_ATTRIBUTES and inner.text == TENSOR:
            return _call(inner, given)
        # After its gradient's flag and hooks, a tensor may say that its values are to be negated.
        case (Storage() as storage, int(first), tuple(shape), tuple(strides), _, _, *flags):
            if name == TENSOR and not any(flags):
                return _checked(View(storage, first, shape, strides))
    raise _Foreign(f"it builds something unknown with {name}")


def _checked(view: View) -> View:
    numbers = view.first, *view.shape, *view.strides
    if len(numbers) > 65 or not all(type(n) is int and 0 <= n < 1 << 48 for n in numbers):
        raise ValueError("a tensor is wrongly described")
    steps = ((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
    if view.first + sum(steps) >= view.storage.length and 0 not in view.shape:
        raise ValueError("a tensor passes the end of its storage")
    return view
