"""The fixtures hold the official VGGT's tensor shapes, and its outputs for the tiny checkpoint."""

import json
import pickle
import re
import subprocess
import sys
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from annotate.geometry import vggt
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from annotate.geometry.vggt.checkpoint import empty_network
from annotate.geometry.vggt.sizes import Sizes
from clipset.errors import InputError
from tests.annotate.seeded import seeded_frames, spread_sample
from tests.annotate.tiny_vggt import write_tiny_checkpoint

FIXTURES = Path(__file__).parent / "fixtures"
STRIP = seeded_frames(3, 28, 518)  # Few tokens, for tests that need no particular shape.


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_tiny_checkpoint(tmp_path_factory.mktemp("vggt") / "model.pt")


@pytest.fixture
def backend(checkpoint):
    return vggt.load(checkpoint, "float32", "cpu")


def altered(checkpoint, folder, change):
    tensors = torch.load(checkpoint)
    change(tensors)
    torch.save(tensors, folder / "altered.pt")
    return folder / "altered.pt"


@pytest.mark.parametrize(
    ("name", "size", "depth_size"),
    [
        ("landscape", (360, 640), (294, 518)),
        ("portrait", (320, 180), (518, 294)),
        ("square", (200, 200), (518, 518)),
    ],
)
def test_matches_the_official_network(backend, name, size, depth_size):
    official = json.loads((FIXTURES / "vggt_outputs.json").read_text())
    geometry = backend(seeded_frames(3, *size))
    assert geometry.depth.shape == geometry.confidence.shape == (3, *depth_size)
    for field, values in {
        "camera_from_world": geometry.camera_from_world[:, :3].ravel(),
        "intrinsics": geometry.intrinsics.ravel(),
        "depth": spread_sample(geometry.depth),
        "confidence": spread_sample(geometry.confidence),
    }.items():
        np.testing.assert_allclose(values, official[f"{name} {field}"], rtol=3e-6, atol=1e-6)


def test_has_the_tensors_of_vggt_1b():
    official = {}
    for pattern, shape in json.loads((FIXTURES / "vggt_1b_shapes.json").read_text()).items():
        repeats = re.search(r"{(\d+)}", pattern)  # "{24}" stands for blocks 0 to 23.
        for index in range(int(repeats[1]) if repeats else 1):
            official[re.sub(r"{\d+}", str(index), pattern)] = tuple(shape)
    sizes = Sizes.of_checkpoint(official)
    del official["aggregator.patch_embed.mask_token"]
    assert sizes == Sizes()
    assert sizes.pyramid_layers == (4, 11, 17, 23)
    assert {
        name: slot.shape for name, slot in empty_network(sizes).state_dict().items()
    } == official


def test_bfloat16_stays_close_and_leaves_the_heads_in_float32(checkpoint, backend):
    halved = vggt.load(checkpoint, "bfloat16", "cpu")
    exact, rounded = backend(STRIP), halved(STRIP)
    assert 0 < np.abs(rounded.depth / exact.depth - 1).max() < 0.01
    np.testing.assert_allclose(rounded.camera_from_world, exact.camera_from_world, atol=0.01)
    for head in (halved.network.camera_head, halved.network.depth_head):
        assert {tensor.dtype for tensor in head.parameters()} == {torch.float32}


def test_predicts_from_read_only_frames_of_another_process(backend):
    prepared = pickle.loads(pickle.dumps(vggt.prepare(STRIP)))
    prepared.frames.flags.writeable = False
    np.testing.assert_array_equal(backend(prepared).depth, backend(STRIP).depth)


@pytest.mark.parametrize(
    "shape", [(1, 2, 4000, 3), (1, 4000, 2, 3), (2, 1, 1, 3), (1, 519, 518, 3)]
)
def test_prepares_frames_of_any_shape(shape):
    prepared = vggt.prepare(np.zeros(shape, np.uint8))
    assert prepared.frames.shape[1] % 14 == 0
    is_picture = prepared.frames[0, 0, :, 0] == 0
    assert is_picture.sum() == 518 - 2 * prepared.margin >= 14
    assert (is_picture == is_picture[::-1]).all()


def test_a_single_frame_has_a_geometry(backend):
    assert backend(STRIP[:1]).depth.shape == (1, 28, 518)


def test_a_folder_with_a_safetensors_file_loads_alike(backend, tmp_path):
    write_tiny_checkpoint(tmp_path / "model.safetensors")
    loaded = vggt.load(tmp_path, "float32", "cpu")
    np.testing.assert_allclose(loaded(STRIP).depth, backend(STRIP).depth, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("camera_head.trunk_norm.bias"), "1 missing"),
        (lambda tensors: tensors.update(extra=torch.ones(1)), r"1 unexpected \(extra\)"),
        (lambda tensors: tensors.update({"depth_head.norm.bias": torch.ones(1)}), "wrong shape"),
        (lambda tensors: tensors.update(epoch=3), "named tensors only"),
        (lambda tensors: tensors.clear(), "not a VGGT checkpoint"),
    ],
)
def test_loading_is_strict(checkpoint, tmp_path, change, message):
    with pytest.raises(InputError, match=rf"altered\.pt: .*{message}"):
        vggt.load(altered(checkpoint, tmp_path, change))


@pytest.mark.parametrize("name", ["cut.pt", "cut.safetensors"])
def test_half_a_download_is_refused(tmp_path, name):
    path = write_tiny_checkpoint(tmp_path / name)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        vggt.load(path)


@pytest.mark.parametrize(("value", "message"), [(-1.0, "field of view"), (np.nan, "not finite")])
def test_impossible_cameras_are_an_error(checkpoint, tmp_path, value, message):
    path = altered(
        checkpoint, tmp_path, lambda t: t["camera_head.pose_branch.fc2.bias"].fill_(value)
    )
    with pytest.raises(GeometryError, match=message):
        vggt.load(path)(STRIP)


def test_depth_that_overflows_is_unknown(checkpoint, tmp_path):
    bias = "depth_head.scratch.output_conv2.2.bias"
    geometry = vggt.load(altered(checkpoint, tmp_path, lambda t: t[bias][0].fill_(200)))(STRIP)
    assert not geometry.depth.any()
    assert not geometry.confidence.any()


def test_running_out_of_memory_frees_the_chunk(backend):
    held = []

    def run_out(module, inputs):
        held.append(weakref.ref(inputs[0]))
        raise torch.OutOfMemoryError("CUDA out of memory")

    hook = backend.network.aggregator.global_blocks[1].register_forward_pre_hook(run_out)
    with pytest.raises(ChunkTooLargeError, match="3 frames") as caught:
        backend(STRIP)
    assert caught.value.__context__ is None
    assert held[0]() is None
    hook.remove()
    assert (backend(STRIP[:2]).depth > 0).all()


def test_compiles_once_for_all_lengths_and_shapes(backend, monkeypatch):
    graphs = []

    def record(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    expected = backend(STRIP).depth
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=record, fullgraph=True))
    backend.compile()
    compiled_at_start = len(graphs)
    np.testing.assert_allclose(backend(STRIP).depth, expected, rtol=1e-6)
    for count, height in [(2, 14), (8, 42), (16, 28)]:
        backend(seeded_frames(count, height, 518))
    assert 0 < compiled_at_start == len(graphs)


def test_runs_without_a_compiler(backend, monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("no C compiler")

    expected = backend(STRIP).depth
    monkeypatch.setattr(torch, "compile", lambda function, **options: refuse)
    with pytest.warns(UserWarning, match="uncompiled.*no C compiler"):
        backend.compile()
    np.testing.assert_array_equal(backend(STRIP).depth, expected)


def test_both_annotators_import_without_torch():
    program = "import sys, annotate.captions, annotate.geometry.vggt; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
