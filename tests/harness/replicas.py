"""Runs service processes that keep their address when they are killed and restarted."""

import os
import subprocess
import time
from pathlib import Path
from typing import Self

import psutil

from tests.harness.measuring import SLOTPROOF
from tests.harness.postgres import free_port

_START_SECONDS = 120


class Replica:
    """`slotproof serve SERVICE ARGUMENTS`, as one process on loopback, with its log in `folder`."""

    def __init__(self, folder: Path, service: str, *arguments: str, token: str = "") -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = folder / f"{service}-{self.port}.log"
        self._command = [SLOTPROOF, "serve", service, f"--listen={self.address}", *arguments]
        self._command += ["--replicas=1"] if service == "env" else []
        self._variables = os.environ | ({"SLOTPROOF_TOKEN": token} if token else {})

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self._process.pid)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def start(self) -> None:
        """Like any supervisor it tries again, since a start fails while the store is down."""
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            with open(self.log, "ab") as log:
                self._process = subprocess.Popen(
                    self._command, stdout=subprocess.PIPE, stderr=log, env=self._variables
                )
            assert self._process.stdout is not None
            with self._process.stdout as output:
                if output.readline():
                    return
            self._process.wait()
        raise RuntimeError(f"a replica did not start: {self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
