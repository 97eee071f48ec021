"""Running a command in this process, as its module does."""

import json

from clipset.support.command import run_command


def run(module, *arguments, folder):
    """The command's --json file, which must be strict JSON."""
    path = folder / "reports" / "report.json"
    run_command(module.main, arguments=[*map(str, arguments), "--json", str(path)])
    return json.loads(path.read_text(), parse_constant=int)
