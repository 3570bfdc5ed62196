"""The examples in the docs work as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slotproof_oracle.families.meeting.generator.presets import PRESETS
from tests.support.docs import blocks, shell
from tests.support.reference_data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "code",
    [
        code
        for page in ("README.md", "docs/reference/python.md", "docs/guide/verify.md")
        for code in blocks(page, "python")
    ],
    ids=len,
)
def test_each_python_example_runs(code, tmp_path):
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    if code in blocks("README.md", "python"):
        assert float(ran.stdout.split()[-1]) > 0


def test_the_example_task_has_the_optimum_that_one_would_work_out(cli):
    # 10:00 UTC touches the busy block, and 10:30 ends just as the preferred hours do.
    solution = cli("solve", "-", "--json", stdin=blocks("docs/families/meeting.md", "json")[0]).json
    assert [best["start_time_utc"] for best in solution["best_proposals"]] == ["10:30"]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_shell_example_plays_an_episode_through_reflection(servers, home):
    servers.token = None
    (script,) = blocks("docs/reference/api.md", "sh")
    script = script.replace("50052", servers.start_both().env.address.rpartition(":")[2])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    out = subprocess.check_output(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, text=True
    )
    episode = json.loads(out[out.rindex('{\n  "episode"') :])["episode"]
    assert (episode["endReason"], episode["metrics"]["tool_calls"]) == ("abandoned", 1)
    assert episode["metrics"]["tool_errors"] == 0


def test_the_table_of_presets_is_the_generators():
    text = (ROOT / "docs/families/meeting.md").read_text()
    for key in PRESETS.columns["easy"]:
        row = re.search(rf"^\| `{key}` \|(.*)", text, re.M)[1]
        values = [preset[key] for preset in PRESETS.columns.values()]
        numbers = [n for value in values for n in (value if isinstance(value, tuple) else [value])]
        assert [float(number) for number in re.findall(r"-?[\d.]+", row)] == numbers, key


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_guides_to_mixes_and_the_curriculum_work(shared_servers, tmp_path):
    ran = shell(blocks("docs/guide/mixes.md", "sh")[0], tmp_path, shared_servers.variables)
    assert "These rewards are unlike" in ran.stdout
    pages = "docs/guide/mixes.md", "docs/guide/curriculum.md"
    code = "\n".join(code for page in pages for code in blocks(page, "python"))
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_guide_to_verify_works(shared_servers, tmp_path):
    ran = shell(blocks("docs/guide/verify.md", "sh")[0], tmp_path, shared_servers.variables)
    assert ran.stdout.splitlines()[-1] == "3 grades: 3 held, 0 failed, 0 unchecked."
