"""Jobs that go wrong in a worker, which imports them from here."""

import os
import threading
import time
from pathlib import Path

from slotproof_oracle import supervision


def overrun():
    supervision.OVERRUN_SECONDS = 0
    supervision.SUPERVISOR.limited(0.05, lambda: time.sleep(60))


def exhaust_memory():
    return bytearray(2**60)


def priorities():
    group = Path("/proc/self/autogroup")
    niceness = os.getpriority(os.PRIO_PROCESS, threading.get_native_id())
    return niceness, int(group.read_text().split()[-1]) if group.exists() else None


def spin_until_demoted():
    def spin():
        before, deadline = priorities(), time.process_time() + 5
        while time.process_time() < deadline:
            now = priorities()
            if all(a is None or a > b for a, b in zip(now, before, strict=True)):
                return now
        return None

    return supervision.SUPERVISOR.limited(300, spin)
