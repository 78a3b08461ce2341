"""The command and the library on systems that are not a developer's."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT


def test_a_narrow_encoding_gets_escapes():
    result = subprocess.run(
        ["swarm", "train", "ErgExample-v0", "--steps", "200"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (result.returncode, b"A\\u2227B" in result.stdout) == (0, True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("command", ["--help", "schema"])
def test_output_to_a_full_disk_is_one_line(command):
    with open("/dev/full", "w") as full:
        result = subprocess.run(["swarm", command], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr == "error: cannot write the output: No space left on device\n"


def test_it_runs_where_no_cache_can_be_written():
    shutil.copytree(ROOT / "swarm_envs", "swarm_envs", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even the superuser, whom permissions do not.
    for folder in [Path(), *filter(Path.is_dir, Path("swarm_envs").rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(Path("__pycache__").resolve())
    code = "import swarm_envs; print(swarm_envs.load_task('Shuttle-v0').shortest_steps)"
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"25\n"


def test_the_bounds_leave_out_versions_that_fail():
    from packaging.requirements import Requirement

    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    allowed = {each.name: each.specifier for each in map(Requirement, listed)}
    for name, version in ("gymnasium", "1.2.1"), ("numpy", "2.1"), ("numba", "0.69"):
        assert version not in allowed[name]
