"""Tensors that claim to be on a GPU, compute on the CPU, and refuse what CUDA refuses.

The claim is a mark on a tensor's storage, so views and parameters share it. The rules hold for
every call from Python in this thread. Those of a backward pass count too, but not torch's own
formulas for gradients.
"""

from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
# These read no values of their further tensors, or are made to cross between devices.
CROSSING = {
    "copy_", "expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type",
    "is_same_size", "is_set_to", "__set__", "_foreach_copy_", "broadcast_tensors", "result_type",
}  # fmt: skip
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
# Elementwise operations take a CPU's tensor of no dimensions as a number. These do not.
WITHOUT_SCALARS = {"stack", "cat", "index_select", "gather", "embedding", "einsum"}
NORMS = {"layer_norm", "group_norm"}


def is_on_gpu(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "is_on_gpu")


class PretendedCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = 0
        """How many have had their result on the GPU."""

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return _attribute(function, args[0])
        if name in ("to", "cuda", "cpu", "type_as"):
            return _moved(name, args, kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name == "backward":
            with self, _gradients_on_the_gpu() if is_on_gpu(args[0]) else nullcontext():
                return _backward(*args, **kwargs)
        tensors = _tensors(args, kwargs)
        on_gpu = any(map(is_on_gpu, tensors[:1] if name in CROSSING else tensors))
        if name in ("numpy", "__array__") and on_gpu:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_gpu and name not in CROSSING and not name.startswith("new_"):
            _check_operands(name, args, tensors)
        if kwargs.get("device") is not None:
            on_gpu = _is_cuda(kwargs["device"])
            kwargs["device"] = CPU if on_gpu else kwargs["device"]
        for generator in (each for each in kwargs.values() if isinstance(each, torch.Generator)):
            if on_gpu != (generator.device.type == "cuda"):
                raise RuntimeError(f"{name}: the generator is on another device than the result")

        result = function(*args, **kwargs)
        if name in ("as_tensor", "asarray") and on_gpu != is_on_gpu(result):
            result = result.clone()
        if on_gpu:
            self.calls += 1
            given = {each.untyped_storage() for each in tensors if each.layout == torch.strided}
            for each in _tensors(result):
                if each.layout == torch.strided and each.untyped_storage() not in given:
                    _marked(each)
        return result


def _backward(result, gradient=None, **_):
    """`result.backward()` would come back to the mode, or else run without it."""
    engine = torch.autograd.Variable._execution_engine
    gradient = torch.ones_like(result) if gradient is None else gradient
    engine.run_backward((result,), (gradient,), False, False, (), True, True)


def _gradients_on_the_gpu():
    """Those that reach a function of ours come from torch's formulas, and so are unmarked."""
    apply = BackwardCFunction.apply
    return patch.object(
        BackwardCFunction, "apply", lambda node, *given: apply(node, *map(_marked, given))
    )


def _check_operands(name, args, tensors):
    if name in INDEXING:
        # A GPU's tensor takes indices from either device, and a slice takes values from either.
        indices = _tensors(args[1])
        if not is_on_gpu(args[0]) and any(is_on_gpu(each) and each.ndim for each in indices):
            raise RuntimeError("indices should be either on cpu or on the indexed tensor's device")
        if not any(each.ndim for each in indices) and not isinstance(args[1], list):
            return
        tensors = _tensors(args[0], args[2:])
        if not any(map(is_on_gpu, tensors)):
            return
    is_in_place = name.endswith("_") and not name.endswith("__")
    for each in tensors:
        is_number = not (each.ndim or name in WITHOUT_SCALARS or (is_in_place and each is args[0]))
        if not (is_on_gpu(each) or is_number or each.is_meta):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
    is_mixed = len({each.dtype for each in tensors}) > 1
    if name in NORMS and is_mixed and not torch.is_autocast_enabled("cpu"):
        raise RuntimeError(f"{name}: only a CPU takes weights of another type than the input")


def _attribute(getter, tensor):
    name, value = getter.__self__.__name__, getter(tensor)
    if name in ("device", "is_cuda", "is_cpu") and is_on_gpu(tensor):
        return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
    if name == "grad" and value is not None and is_on_gpu(tensor):
        return _marked(value)
    return value


def _moved(name, args, kwargs):
    tensor, *rest = args
    copy, layout = kwargs.pop("copy", False), kwargs.pop("memory_format", torch.preserve_format)
    if name in ("cuda", "cpu"):
        device, dtype = torch.device(name), None
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*rest, **kwargs)
        if rest and isinstance(rest[0], Tensor) and is_on_gpu(rest[0]):
            device = GPU
    to_gpu = is_on_gpu(tensor) if device is None else _is_cuda(device)
    copy = copy or to_gpu != is_on_gpu(tensor)
    moved = tensor.to(CPU if to_gpu else device, dtype, copy=copy, memory_format=layout)
    return _marked(moved) if to_gpu else moved


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _marked(tensor):
    tensor.untyped_storage().is_on_gpu = True
    return tensor


def _tensors(*nested):
    return [each for each in tree_leaves(nested) if isinstance(each, Tensor)]
