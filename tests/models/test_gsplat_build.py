"""Loading gsplat, whose stand-in here builds on import, as version 1.5.3 does."""

import fcntl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from models.cache3d.splatting import gsplat_build
from models.cache3d.splatting.gsplat_build import has_gsplat

RANKS = 4


@pytest.fixture
def install(tmp_path, monkeypatch):
    def with_backend(source):
        (tmp_path / "gsplat/cuda").mkdir(parents=True)
        (tmp_path / "gsplat/__init__.py").touch()
        (tmp_path / "gsplat/cuda/_backend.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    yield with_backend
    for name in ("gsplat", "gsplat.cuda", "gsplat.cuda._backend"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("_C = None", "no CUDA toolkit"), ("raise RuntimeError('nvcc fatal\\nmore')", "nvcc fatal")],
)
def test_without_kernels_a_warning_gives_the_cause(install, source, cause):
    install(source)
    with pytest.warns(UserWarning, match=f"on the CPU.*{cause}"):
        assert not has_gsplat.__wrapped__()


def test_without_gsplat_a_warning_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gsplat", None)
    with pytest.warns(UserWarning, match=r"\[gsplat\]"):
        assert not has_gsplat.__wrapped__()


def test_compiled_kernels_load_where_no_lock_can_be_made(install, tmp_path):
    install("_C = object()")
    (tmp_path / "extensions").touch()
    assert has_gsplat.__wrapped__()


@pytest.mark.filterwarnings("ignore:drawing Gaussians")
@pytest.mark.parametrize(("failure", "loads"), [(None, RANKS), ("nvcc fatal", 1)])
def test_ranks_take_turns_and_do_not_repeat_a_failed_build(
    install, tmp_path, monkeypatch, failure, loads
):
    install("")
    flock, all_there, was_locked = fcntl.flock, threading.Barrier(RANKS), []

    def lock_together(*arguments):
        all_there.wait()
        flock(*arguments)

    def load():
        with (tmp_path / "extensions/gsplat.lock").open() as file, pytest.raises(BlockingIOError):
            flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        was_locked.append(True)
        return failure

    monkeypatch.setattr(gsplat_build, "_load", load)
    with monkeypatch.context() as patches, ThreadPoolExecutor(RANKS) as ranks:
        patches.setattr(fcntl, "flock", lock_together)
        found = list(ranks.map(lambda _: has_gsplat.__wrapped__(), range(RANKS)))
    assert (found, len(was_locked)) == ([failure is None] * RANKS, loads)

    failure = None  # A later run tries again.
    assert has_gsplat.__wrapped__()
