"""`python -m benchmarks`, with modules of the standard library in place of benchmarks."""

import re
from dataclasses import replace

import pytest

from benchmarks import __main__ as command
from benchmarks.catalogue import BENCHMARKS, Benchmark
from benchmarks.places import PEERS, Places
from benchmarks.process_cost import cost_of_module
from benchmarks.suite import CHECKOUT
from clipset.errors import InputError

# `python -m benchmarks.stand_ins` is a run for other benchmarks to start, and measures nothing.
NOT_BENCHMARKS = {"benchmarks", "benchmarks.gpu.sharding", "benchmarks.stand_ins"}
ECHO = Benchmark("echo", "json.tool {data}/figures.json")
BROKEN = Benchmark("broken", "json.tool {data}/absent.json")


@pytest.fixture
def run(tmp_path, monkeypatch):
    data = tmp_path / "the data"
    data.mkdir()

    def run(*benchmarks, figure=1, **options):
        (data / "figures.json").write_text(str(figure))
        monkeypatch.setattr(command, "BENCHMARKS", benchmarks)
        command.main(data, tmp_path / "results", **options)

    return run


def test_every_module_that_can_be_run_is_listed():
    runnable = {
        ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__main__")
        for path in (CHECKOUT / "benchmarks").rglob("*.py")
        if '__name__ == "__main__"' in path.read_text()
    }
    listed = {each.command.split()[0] for each in BENCHMARKS}
    assert listed == runnable - NOT_BENCHMARKS | {"eval.rendering"}


def test_the_docs_name_every_benchmark_and_peer():
    page = (CHECKOUT / "docs/benchmarks/index.md").read_text()
    names = [each.name for each in BENCHMARKS]
    assert len(set(names)) == len(names)
    assert {*names, *(name for name, _ in PEERS.values())} <= set(re.findall(r"`([\w.-]+)`", page))


def test_a_failure_stops_no_other_and_is_tried_again(run, tmp_path, capsys):
    with pytest.raises(InputError, match=r"^broken failed"):
        run(BROKEN, ECHO, figure=41)
    saved = (tmp_path / "results/echo.md").read_text()
    assert saved.endswith("\n41\n")
    assert saved in capsys.readouterr().out
    assert "absent.json" in (tmp_path / "results/broken.log").read_text()

    (tmp_path / "the data/absent.json").write_text("43")
    run(BROKEN, ECHO, figure=42)
    assert re.findall(r"^\d+$", capsys.readouterr().out, re.MULTILINE) == ["43", "41"]


def test_a_result_of_another_command_line_is_not_kept(run, tmp_path):
    run(ECHO)
    run(replace(ECHO, command=f"{ECHO.command} --compact", prints_markdown=False), figure=2)
    assert (tmp_path / "results/echo.md").read_text().endswith("```\n2\n```\n")


def test_what_lacks_a_peer_is_skipped_with_the_reason(run, tmp_path, capsys):
    needs_checkout = Benchmark("checkout", "json.tool {mvsplat}")
    run(needs_checkout, replace(ECHO, libraries=("no_such_peer",)), peers=tmp_path)
    printed = capsys.readouterr().out
    assert f"| checkout | Skipped: it needs {tmp_path / 'mvsplat'}: a checkout" in printed
    assert "| echo | Skipped: it needs pip install no_such_peer |" in printed
    assert not list((tmp_path / "results").iterdir())


def test_choosing_by_name_and_by_length():
    assert [each.name for each in command.choose(("soak", "loader"), False)] == ["soak", "loader"]
    assert "soak" in [each.name for each in command.choose((), True)]
    assert "soak" not in [each.name for each in command.choose((), False)]
    with pytest.raises(InputError, match="no benchmark is named soap"):
        command.choose(("soap",), True)


def test_clips_are_annotated_before_a_benchmark_that_reads_them(tmp_path):
    (benchmark,) = command.choose(("context_views",), True)
    preparation, step = Places(tmp_path, tmp_path / "work", None).steps(benchmark)
    assert preparation[:4] == ["jobs", "annotate", str(tmp_path / "clips"), step[1]]


def test_a_program_is_not_charged_with_its_parents_memory():
    ballast = bytearray(b"x") * 100_000_000
    assert 1e6 < cost_of_module("this").peak_bytes < len(ballast) / 2
    with pytest.raises(InputError, match="No module named"):
        cost_of_module("no_such_module")
