"""What a score is measured in is said and never assumed."""

from eval import trajectory
from tests.eval.commands import run


def test_a_length_is_given_in_the_references_units_and_never_as_metres(tmp_path, capsys):
    for name, scale in ("estimate", 1), ("reference", 10):
        lines = (f"{n} {scale * n} {scale * n * n} 0 0 0 0 1\n" for n in range(5))
        (tmp_path / name).write_text("".join(lines))
    paths = tmp_path / "estimate", tmp_path / "reference"
    assert run(trajectory, *paths, "--align", "sim3", folder=tmp_path)["ate_rmse"] < 1e-9
    printed = " ".join(capsys.readouterr().out.split())
    assert "in the reference's units" in printed and "metres" not in printed
