import io
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fdcomp
from tests.fdcomp.scenes import scene

VIDEO = scene("float16", (9, 40, 50))
EXACT_CODECS = ["fdc", "rvl", "raw"]


class Pipe(io.RawIOBase):
    """A file object that cannot seek."""

    def __init__(self, data=b""):
        self.buffer = io.BytesIO(data)
        self.read, self.write = self.buffer.read, self.buffer.write


@pytest.mark.parametrize("codec", EXACT_CODECS)
@pytest.mark.parametrize("shape", [(5, 7), (1, 5, 7), (2, 3, 5, 7), (0, 5, 7)])
def test_the_shape_comes_back(codec, shape):
    depth = scene("uint16", shape)
    blob = fdcomp.dumps(depth, codec)
    assert fdcomp.info(blob) == fdcomp.Info(shape, np.dtype("uint16"), codec, None)
    assert_array_equal(fdcomp.loads(blob), depth, strict=True)


@pytest.mark.parametrize("codec", ["fdc", "trvl"])
def test_layout_in_memory_does_not_matter(codec):
    unaligned = np.frombuffer(b"\0" + VIDEO.tobytes(), VIDEO.dtype, offset=1).reshape(VIDEO.shape)
    views = [VIDEO[::-2, ::3, ::-1], VIDEO.T, np.broadcast_to(VIDEO[0, 20], (2, 4, 50)), unaligned]
    for view in [*views, VIDEO.astype(">f2")]:
        assert fdcomp.dumps(view, codec) == fdcomp.dumps(np.array(view, "=f2", order="C"), codec)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(VIDEO).float().requires_grad_().transpose(1, 2)
    decoded = fdcomp.loads(fdcomp.dumps(tensor), torch.tensor([4, 1]))
    assert_array_equal(decoded, tensor.detach().numpy()[[4, 1]], strict=True)


@pytest.mark.parametrize("dtype", ["float64", "int32", "uint8", "bool"])
@pytest.mark.parametrize("codec", ["fdc", "trvl"])
def test_other_types_are_refused_by_name(dtype, codec):
    with pytest.raises(TypeError, match=dtype):
        fdcomp.dumps(np.ones((4, 4), dtype), codec)


@pytest.mark.parametrize("shape", [(5,), (3, 0, 4), (1, 32769), (8193, 8192), (1 << 25, 1, 1)])
def test_shapes_past_the_limits_are_refused(shape):
    with pytest.raises(ValueError, match=r"limit|axes"):
        fdcomp.dumps(np.broadcast_to(np.float16(1), shape))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_rel_error": -0.1}, "max_rel_error"),
        ({"max_rel_error": 1}, "max_rel_error"),
        ({"max_rel_error": float("nan")}, "max_rel_error"),
        ({"codec": "trvl", "max_rel_error": 0.004}, "trvl cannot"),
        ({"codec": "h265"}, "unknown codec"),
        ({"max_error": 0.1}, "max_error"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fdcomp.save(VIDEO, tmp_path / "a.dep", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("codec", ["fdc", "trvl", "rvl"])
@pytest.mark.parametrize("frames", [3, -1, [8, 0, 8], [], slice(1, None, 3), np.array([2, -2])])
def test_frames_index_as_in_numpy(codec, frames):
    blob = fdcomp.dumps(VIDEO, codec)
    assert_array_equal(fdcomp.loads(blob, frames), fdcomp.loads(blob)[frames], strict=True)


def test_bad_frame_numbers():
    blob = fdcomp.dumps(VIDEO)
    with pytest.raises(IndexError, match="no frame 9 among 9"):
        fdcomp.loads(blob, [0, 9])
    for frames in ([0.5], np.ones(9, bool)):
        with pytest.raises(TypeError):
            fdcomp.loads(blob, frames)


def test_only_the_wanted_frames_are_read():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    file = Counting(fdcomp.dumps(VIDEO))
    assert fdcomp.info(file).shape == VIDEO.shape
    assert file.total < 200
    assert_array_equal(fdcomp.load(file, frames=[4]), VIDEO[[4]])
    assert file.total < len(file.getvalue()) / 5


def test_paths_and_the_default_suffix(tmp_path):
    fdcomp.save(VIDEO, tmp_path / "a", max_rel_error=0.004)
    assert os.listdir(tmp_path) == ["a.dep"]  # noqa: PTH208
    assert fdcomp.info(tmp_path / "a").max_rel_error == 0.004
    assert_array_equal(fdcomp.load(str(tmp_path / "a")), fdcomp.load(tmp_path / "a.dep"))
    with pytest.raises(FileNotFoundError, match="missing"):
        fdcomp.save(VIDEO, tmp_path / "missing" / "a.dep")


@pytest.mark.parametrize("codec", EXACT_CODECS)
def test_file_objects_and_buffers(codec):
    pipe = Pipe()
    fdcomp.save(VIDEO, pipe, codec)
    blob = pipe.buffer.getvalue()
    behind_a_prefix = io.BytesIO(b"prefix" + blob)
    behind_a_prefix.seek(6)
    for file in (Pipe(blob), behind_a_prefix):
        assert_array_equal(fdcomp.load(file), VIDEO)
    for buffer in (bytearray(blob), memoryview(b"!" + blob)[1:], np.frombuffer(blob, np.int8)):
        assert_array_equal(fdcomp.loads(buffer), VIDEO)


@pytest.mark.parametrize("codec", ["fdc", "trvl"])
def test_appending_writes_what_save_does(tmp_path, codec):
    path = tmp_path / "a.dep"
    with fdcomp.Writer(path, codec) as writer:
        writer.append(VIDEO[0])
        for wrong in (VIDEO[1, :5], VIDEO[1].astype(np.float32)):
            with pytest.raises(ValueError, match="cannot add"):
                writer.append(wrong)
        writer.extend(VIDEO[1:])
        assert not path.exists()
    assert path.read_bytes() == fdcomp.dumps(VIDEO, codec)
    with pytest.raises(ValueError, match="closed"):
        writer.append(VIDEO[0])


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.dep"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), fdcomp.Writer(path) as writer:
        writer.append(VIDEO[0])
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match="no frame"):
        fdcomp.Writer(path).close()
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_concatenate():
    def dumps(depth):
        return fdcomp.dumps(depth, max_rel_error=0.004)

    assert fdcomp.concatenate([dumps(VIDEO[:4]), dumps(VIDEO[4]), dumps(VIDEO[5:])]) == dumps(VIDEO)
    trvl = fdcomp.dumps(VIDEO, "trvl")
    for blobs in ([], [trvl], [dumps(VIDEO), fdcomp.dumps(VIDEO)], [dumps(VIDEO), dumps(VIDEO.T)]):
        with pytest.raises(ValueError, match="can only join"):
            fdcomp.concatenate(blobs)


def round_trip_on_threads(seed):
    depth = scene(seed=seed, shape=(9, 60 + seed, 80))
    blob = fdcomp.dumps(depth, threads=2)
    return blob == fdcomp.dumps(depth) and np.array_equal(fdcomp.loads(blob, threads=3), depth)


def test_threads():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip_on_threads, range(12)))


def test_forked_workers():
    assert round_trip_on_threads(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(pool.map(round_trip_on_threads, range(4)))


def test_numpy_is_the_only_dependency():
    script = "import sys, numpy; old = {*sys.modules}; import fdcomp; print(*{*sys.modules} - old)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {module.split(".")[0] for module in modules}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"_fdcomp", "fdcomp"}


def test_a_name_loads_what_was_saved_under_it(tmp_path):
    (tmp_path / "a").write_bytes(fdcomp.dumps(VIDEO[:2]))
    assert len(fdcomp.load(tmp_path / "a")) == 2
    fdcomp.save(VIDEO, tmp_path / "a")
    assert_array_equal(fdcomp.load(tmp_path / "a"), VIDEO)


def test_saving_keeps_permissions_and_replaces_only_plain_files(tmp_path):
    (tmp_path / "a.dep").touch(mode=0o600)
    fdcomp.save(VIDEO, tmp_path / "a.dep")
    assert (tmp_path / "a.dep").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe.dep")
    with pytest.raises(FileExistsError, match="not a plain file"):
        fdcomp.save(VIDEO, tmp_path / "pipe.dep")


def test_an_unbuffered_file_that_takes_little_at_a_time_gets_everything():
    pipe = Pipe()
    pipe.writable, pipe.write = lambda: True, lambda data: pipe.buffer.write(data[:100])
    fdcomp.save(VIDEO, pipe)
    assert pipe.buffer.getvalue() == fdcomp.dumps(VIDEO) and not pipe.closed


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match="masked pixels"):
        fdcomp.dumps(np.ma.masked_array(VIDEO, mask=True))
