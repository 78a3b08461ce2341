"""Every code block in the manual runs, in the order of its page, and so does every example."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

from swarm_envs.check.diagnosis import check
from swarm_envs.task.loading import load_any_task

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# `make test` is what is running, and `make bench` installs peers, so those two are only planned.
PRELUDE = f"""
set -euo pipefail
make() {{
  case $1 in demo) dry= ;; *) dry=--dry-run ;; esac
  command make $dry --file '{ROOT}/Makefile' VENV='{sys.prefix}' \
    --old-file '{sys.prefix}/.base' --old-file '{sys.prefix}/.dev' "$@"
}}
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    shutil.copytree(ROOT / "docs", "docs")
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "yaml":
            Path("block.yaml").write_text(code)
            assert check(load_any_task("block.yaml"))["warnings"] == []
        elif language != "text":
            command = {
                "bash": ["bash", "-c", PRELUDE + code],
                "python": [sys.executable, "-c", code],
            }
            result = subprocess.run(
                command[language],
                capture_output=True,
                text=True,
                env=os.environ | {"MAKEFLAGS": ""},
            )
            assert result.returncode == 0, code + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", ["tasks", "reference"])
def test_generated_pages_are_current(name):
    page = runpy.run_path(ROOT / f"docs/write_{name}_page.py")["page"]()
    assert (ROOT / f"docs/{name}.md").read_text() == page


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, text=True)


def test_ppo_learns_in_wrapped_mpe2():
    by_chance, learned = map(int, re.findall(r"(\d+)%", example("mpe2_ppo.py", "30000")))
    assert by_chance < 5
    assert learned >= 10


def test_robots_in_separate_processes_split_and_regroup():
    lines = example("robots.py").splitlines()
    assert any(line.count("((1, 1)") == line.count("((9, 1)") == 2 for line in lines)
    assert lines[-1].count("((5, 3), 'regroup')") == 4


def test_an_outside_learner_learns():
    before, after = map(int, re.findall(r"(\d+)%", example("sb3_ppo.py")))
    assert before < 5
    assert after >= 50


def test_torchrl_rolls_out():
    assert "rewards: (20, 50, 1)" in example("torchrl_rollout.py")


def test_a_users_task_goes_from_file_to_gif():
    assert int(re.search(r"success: (\d+)%", example("own_task.py"))[1]) >= 95
    assert list(Path("runs").glob("*/episode.gif"))
