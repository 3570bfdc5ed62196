"""The CPU time of auditing 10,000 hard tasks, beside that of generating them.

Run it alone as: ./run python -m benchmarks.audit
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_RATIO = 1.5


def measure(count: int = 10_000) -> dict[str, float]:
    """CPU seconds of each whole command, with its private oracle and that oracle's workers."""
    tasks = ("--difficulty", "hard", "-n", str(count))
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "tasks.jsonl"))
        generating = _cpu_seconds("generate", *tasks, "-o", file)
        auditing = _cpu_seconds("audit", *tasks, "--json")
        auditing_file = _cpu_seconds("audit", file, "--json")
    return {
        "tasks": count,
        "generate_cpu_seconds": generating,
        "audit_cpu_seconds": auditing,
        "audit_file_cpu_seconds": auditing_file,
        "audit_over_generate": auditing / generating,
        "audit_file_over_generate": auditing_file / generating,
    }


def _cpu_seconds(*arguments: str) -> float:
    """Each process waits for its children, so their time reaches us through it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The empty address overrides one in the environment, whose time would go uncounted.
    command = [sys.executable, "-P", "-m", "slotproof", *arguments, "--oracle="]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    figures = measure()
    print(json.dumps(figures, indent=2))
    worst = max(figures["audit_over_generate"], figures["audit_file_over_generate"])
    sys.exit(worst > TARGET_RATIO)
