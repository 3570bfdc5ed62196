"""Prints every figure beside its baseline from the same run, as a Markdown table."""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.harness.measuring import clear_slotproof_variables

# Each is a module here with `measure(folder)`, which yields Figures.
_PARTS = (
    "meeting_speed",
    "meeting_limits",
    "checks",
    "check_latency",
    "start_up",
    "grading",
    "audit",
    "report",
    "memory",
    "meeting_presets",
    "meeting_shortcuts",
    "agenda_speed",
    "agenda_scale",
    "agenda_techniques",
    "agenda_presets",
    "agenda_levels",
    "certificates",
    "workspace_speed",
    "refusals",
    "hostile",
    "http_front",
    "load.turns",
    "load.memory",
    "load.history",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(_PARTS)}")
    parts = parser.parse_args().parts or _PARTS
    if unknown := set(parts) - set(_PARTS):
        parser.error(f"there is no part {unknown.pop()}; use {', '.join(_PARTS)}")
    clear_slotproof_variables()

    # An installed package has bytecode. A checkout may lack it, or have it out of date.
    for source in ("clients/python", "oracle", "env"):
        compileall.compile_dir(Path(__file__).parents[1] / source, quiet=1)

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
    all_met = True
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for *cells, met in import_module(f"benchmarks.{part}").measure(Path(folder)):
                print(f"| {' | '.join(cells)} | {'yes' if met else 'NO'} |", flush=True)
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
