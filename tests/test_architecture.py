import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import networkx as nx
from helpers import ROOT

PACKAGES = ("swarm_envs", "trainers", "tune_configs")
HEAVY = {"numba", "ray", "torch", "cvxpy", "matplotlib"}


def imports():
    for path in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    is_module = (ROOT / node.module.replace(".", "/") / f"{alias.name}.py").exists()
                    yield module, f"{node.module}.{alias.name}" if is_module else node.module


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_imports_run_one_way():
    edges = set(imports())
    for module, imported in edges:
        top = imported.partition(".")[0]
        assert not (module.startswith("swarm_envs") and top in ("trainers", "tune_configs")), module
        assert top not in ("ray", "torch") or module.startswith("trainers.rllib"), module
        if module.startswith("swarm_envs.core") and top == "swarm_envs":
            assert imported.startswith(("swarm_envs.core", "swarm_envs.errors")), module
        assert not imported.startswith("trainers.cli") or module.startswith("trainers.cli"), module
    assert list(nx.simple_cycles(nx.DiGraph(edges))) == []


def test_help_imports_nothing_heavy():
    code = """
import sys
from trainers.cli import app
app(["--help"], standalone_mode=False)
print(*sys.modules)
"""
    words = set(python(code, check=True).stdout.split())
    assert "reproduce" in words
    assert not words & HEAVY


def test_training_needs_no_ray_and_compiles_nothing_the_second_time():
    code = """
import sys
sys.modules.update(ray=None, torch=None)
from numba.core import event
from trainers import train
with event.install_recorder("numba:compile") as compiled:
    train("{}", steps=100)
print(len(compiled.buffer))
from trainers.cli import app
app(["train", "Shuttle-v0", "--algo", "dqn"])
"""
    python(code.format("PickupDelivery-v0"))
    result = python(code.format("OfficeMail-v0"))
    assert (result.stdout, result.returncode) == ("0\n", 2)
    assert "pip install '.[rllib]'" in result.stderr


def test_a_cached_kernel_does_not_survive_an_edit_to_another_file():
    shutil.copytree(ROOT / "swarm_envs", "swarm_envs", ignore=shutil.ignore_patterns("__pycache__"))
    code = "import swarm_envs; print(swarm_envs.load_task('Shuttle-v0').rules.cell_label.any())"
    assert python(code).stdout == "True\n"
    types = Path("swarm_envs/core/types.py")
    types.write_text(types.read_text().replace("TOLERANCE = 1e-9", "TOLERANCE = 9.0"))
    assert python(code).stdout == "False\n"


def test_the_wheel_holds_every_file_of_the_packages():
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", os.getcwd()],
        cwd=ROOT,
        check=True,
    )
    [wheel] = Path().glob("*.whl")
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("*.*"))
    expected = {
        path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts
    }
    assert expected | {"swarm_envs/py.typed"} <= set(zipfile.ZipFile(wheel).namelist())
