"""What `python -m eval.rendering` prints."""

from clipset.support.terminal import counted
from eval.novel_views.protocol import FRAMES
from eval.report import MAX_LISTED, Report, print_line, print_notes, print_table

BASELINE = "copy"
_NAMES = {
    "gaussians": "Gaussians from depth",
    "mvsplat": "Gaussians from MVSplat",
    "points": "Point cloud",
    "tsdf": "TSDF voxel grid",
    BASELINE: "Nearest given frame",
}
COLUMNS = {
    "ssim": "SSIM",
    "lpips": "LPIPS",
    "psnr": "PSNR (dB)",
    "coverage": "In the mask",
    "seconds": "Time (s)",
    "cpu_seconds": "CPU time (s)",
    "memory_mib": "Memory (MiB)",
}


def label(method: str) -> str:
    """Another's method goes by its folder."""
    return _NAMES.get(method, method)


def print_report(report: Report) -> None:
    methods, settings = report["methods"], report["settings"]
    print_line(
        f"{counted(report['windows'], 'window')} of {counted(report['clips'], 'clip')} at "
        f"{settings['size']}x{settings['size']}, on {settings['hardware']}"
    )
    keys = [key for key in COLUMNS if any(row[key] is not None for row in methods.values())]
    print_table(
        ["", *(COLUMNS[key] for key in keys)],
        ([label(method), *(row[key] for key in keys)] for method, row in methods.items()),
    )
    if 1 < report["clips"] <= MAX_LISTED:
        print_table(
            ["PSNR (dB)", *map(label, methods)],
            (
                [clip, *(row["psnr"] for row in rows.values())]
                for clip, rows in report["per_clip"].items()
            ),
            digits=1,
        )
    print_notes(report)
    if count := report["short_windows"]:
        print_line(f"Under {FRAMES + 1} frames, so given both ends: {counted(count, 'clip')}")
    if count := len(report["too_short"]):
        example = report["too_short"][0]
        print_line(f"Too short for a window: {counted(count, 'clip')}, such as {example}")
    if count := len(report["without_depth"]):
        print_line(
            f"Without depth: {counted(count, 'clip')}, such as {report['without_depth'][0]}; "
            "points and tsdf draw those black, which lowers their means"
        )
    print_line("Depth was annotated from whole clips, so it knows more than the given frames show.")
