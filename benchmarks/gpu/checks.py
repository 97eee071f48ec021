"""What a part is told, and what it reports."""

from dataclasses import dataclass
from pathlib import Path

COLUMNS = "Part", "Check", "Result", "Finding", "Seconds", "Peak GiB"


@dataclass(frozen=True)
class Options:
    miniature: bool = False
    upstream: Path | None = None

    @property
    def is_miniature(self) -> bool:
        from benchmarks.measuring import ON_GPU  # Only a part's own process may touch CUDA.

        return self.miniature or not ON_GPU

    @property
    def preset(self) -> str:
        return "miniature" if self.is_miniature else "thesis"


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str
    seconds: float | None = None
    peak_bytes: int | None = None

    def cells(self) -> list[str]:
        return [
            self.name,
            "passed" if self.passed else "FAILED",
            self.finding.replace("|", "/"),
            "" if self.seconds is None else f"{self.seconds:.3g}",
            "" if self.peak_bytes is None else f"{self.peak_bytes / 2**30:.2f}",
        ]


def within(name: str, error: float, limit: float, *cost: float) -> Check:
    """`cost` is the seconds and the peak bytes. An error that is NaN fails."""
    return Check(name, bool(error <= limit), f"off by {error:.1e}, of {limit:.1e} allowed", *cost)  # type: ignore[arg-type]
