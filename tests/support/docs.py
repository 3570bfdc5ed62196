"""The examples in the docs."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.outside_data import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell(script, folder, variables, status=0):
    """Runs a shell example with this environment's programs on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | variables | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ran.returncode == status, ran.stdout + ran.stderr
    return ran
