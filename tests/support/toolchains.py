"""Programs that some tests need and that `./run` does not install."""

import os
import shutil

import pytest


def require_programs(*names):
    """Skips the test if one is missing, except in CI, which must install them all."""
    if missing := [name for name in names if not shutil.which(name)]:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"not installed: {', '.join(missing)}")
