"""The example that trains a network learns from our rewards, and not from shuffled ones."""

import subprocess
import sys
from xml.etree import ElementTree

from tests.support.reference_data import ROOT


def test_a_short_run_beats_its_start_and_its_control(tmp_path):
    sizes = ["--steps", "40", "--tasks", "40", "--held-out", "24", "--difficulty", "easy"]
    command = [sys.executable, ROOT / "examples/learn.py", *sizes, "--svg", "curve.svg"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = map(str.split, ran.stdout.splitlines()[1:])
    reward = {(run, int(steps)): float(mean) for run, steps, mean, *_ in rows}
    assert reward["rewards", 0] == reward["shuffled", 0]
    assert reward["rewards", 40] > 0.15 + max(reward["rewards", 0], reward["shuffled", 40])
    assert len(ElementTree.parse(tmp_path / "curve.svg").findall("{*}polyline")) == 2
