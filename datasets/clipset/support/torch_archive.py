"""Reading a file from `torch.save` one tensor at a time, without torch and without running it.

The file is a zip archive: a pickle of the structure, and a member for each tensor's storage.
"""

import errno
import io
import math
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from clipset.errors import InputError, StorageError
from clipset.store.storage import Location

# An image at the limit of size, as PNG, is 200 MB.
MAX_MEMBER_BYTES = 256 << 20

_DTYPES = {"Byte": "u1", "Int": "<i4", "Long": "<i8", "Float": "<f4", "Double": "<f8"}


class StoredTensor(NamedTuple):
    """Where a tensor lies in its archive. Offset and strides count elements."""

    dtype: str
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class TorchArchive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._folder = archive, archive.namelist()[0].partition("/")[0]
        self.content: Any = _Unpickler(io.BytesIO(self._member("data.pkl"))).load()
        """Lists, dictionaries, strings and numbers, with a `StoredTensor` for each tensor."""

    def array(self, tensor: StoredTensor) -> np.ndarray:
        # With another type, numpy could be made to take the bytes for pointers to objects.
        if not isinstance(tensor, StoredTensor) or tensor.dtype not in _DTYPES.values():
            raise ValueError(f"found {type(tensor).__name__} in place of a tensor of numbers")
        storage, size = self._member(f"data/{tensor.storage}"), np.dtype(tensor.dtype).itemsize
        if math.prod(tensor.shape) * size > MAX_MEMBER_BYTES:
            raise ValueError(f"a tensor is past the limit of {MAX_MEMBER_BYTES >> 20} MiB")
        steps = zip(tensor.shape, tensor.strides, strict=True)
        end = tensor.offset + sum((count - 1) * stride for count, stride in steps) + 1
        if min(tensor.offset, *tensor.strides) < 0 or end * size > len(storage):
            raise ValueError("a tensor reaches outside its storage")
        strides = [stride * size for stride in tensor.strides]
        return np.ndarray(tensor.shape, tensor.dtype, storage, tensor.offset * size, strides)

    def _member(self, name: str) -> bytes:
        member = self._archive.getinfo(f"{self._folder}/{name}")
        if member.file_size > MAX_MEMBER_BYTES:
            raise ValueError(f"{name} is past the limit of {MAX_MEMBER_BYTES >> 20} MiB")
        return self._archive.read(member)


@contextmanager
def open_archive(path: Location, expected: str) -> Iterator[TorchArchive]:
    """Any error in the block but the storage's is the file's not being what is `expected`."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            yield TorchArchive(archive)
    except (InputError, StorageError):
        raise
    except Exception as error:  # A damaged pickle can fail in any way, or hold anything.
        for each in error, error.__context__:  # zipfile calls a failed read a bad archive.
            # Damage can ask for a position that no file has.
            if isinstance(each, OSError) and each.errno not in (None, errno.EINVAL):
                raise each from None
        cause = f"{type(error).__name__}: {error}"[:200]
        raise InputError(f"{path}: truncated, damaged or not {expected} ({cause})") from None


class _Unpickler(pickle.Unpickler):
    """Nothing is imported: the few names that tensors need get inert stand-ins."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, *layout: StoredTensor(*storage, *layout[:3])
        if module == "torch" and name.removesuffix("Storage") in _DTYPES:
            return _DTYPES[name.removesuffix("Storage")]
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never loaded")

    def persistent_load(self, identity: Any) -> tuple[str, str]:
        _, dtype, storage, *_ = identity
        return dtype, storage
