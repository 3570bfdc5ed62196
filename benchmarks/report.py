"""Measures how long a browser takes to open a report of 2,000 episodes."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from selenium.webdriver import Chrome

from tests.harness.browser import chromium
from tests.harness.measuring import SLOTPROOF, Figure, cost_of

_TASKS = {"meeting": 8, "agenda": 4, "workspace": 8}
_ROLLOUTS = 50
_PAINTED = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
_OPENED = """
    new MutationObserver(() => arguments[0]()).observe(dialog, { attributeFilter: ["open"] });
    document.querySelector("#rows a").click();
"""


def measure(folder: Path) -> Iterator[Figure]:
    tasks = folder / "tasks.jsonl"
    with open(tasks, "w") as file:
        for family, count in _TASKS.items():
            part = folder / family
            settings = "--family", family, "--difficulty", "medium", "-n", count
            cost_of(SLOTPROOF, "generate", *settings, output=part)
            file.write(part.read_text())
    runs = folder / "default", folder / "greedy"
    cost_of(SLOTPROOF, "eval", tasks, "-o", runs[0])
    cost_of(SLOTPROOF, "eval", tasks, "-o", runs[1], "--agent", "greedy")
    small, large = folder / "small.html", folder / "large.html"
    cost_of(SLOTPROOF, "report", *runs, "--html", small)
    for run in runs:
        _repeat(run / "episodes.jsonl")
    written = cost_of(SLOTPROOF, "report", *runs, "--html", large)
    with chromium() as browser:
        # The first page also pays for the browser's own start.
        _seconds(browser, small)
        few, many = (median(_seconds(browser, page) for _ in range(3)) for page in (small, large))
    yield Figure(
        "Open a report of 2,000 episodes, and then an episode",
        f"{many:.2f} s ({large.stat().st_size / 1e6:.0f} MB, written in "
        f"{written.cpu_seconds:.0f} s of CPU)",
        f"40 episodes: {few:.2f} s",
        "3 s",
        many <= 3,
    )


def _repeat(path: Path) -> None:
    """These agents play every rollout alike. The report still replays and stores each one."""
    records = [json.loads(line) for line in path.read_text().splitlines()]
    copies = (record | {"rollout": n} for record in records for n in range(_ROLLOUTS))
    path.write_text("".join(json.dumps(each) + "\n" for each in copies))


def _seconds(browser: Chrome, page: Path) -> float:
    browser.get("about:blank")
    started = time.perf_counter()
    browser.get(page.as_uri())
    for script in (_PAINTED, _OPENED, _PAINTED):
        browser.execute_async_script(script)
    return time.perf_counter() - started
