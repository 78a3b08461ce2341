import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import networkx as nx
from helpers import ROOT

from trainers.base.algorithms import ALGORITHMS
from trainers.base.senses import Senses

PACKAGES = ("swarm_envs", "trainers", "tune_configs")
LAYERS = [
    ["trainers.cli"],
    ["trainers.experiments"],
    ["trainers.rllib"],
    ["trainers.runs"],
    ["trainers.evaluation"],
    ["trainers.crm", "trainers.hrm", "trainers.erg"],
    ["trainers.td"],
    ["trainers.planning"],
    ["trainers.base", "tune_configs"],
    ["swarm_envs.envs"],
    ["swarm_envs.render", "swarm_envs.check"],
    ["swarm_envs.task"],
    ["swarm_envs.formations"],
    ["swarm_envs.machine", "swarm_envs.gossip"],
    ["swarm_envs.core"],
    ["swarm_envs.support"],
]
HEAVY = {"numba", "ray", "torch", "cvxpy", "matplotlib"}


def imports():
    for path in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    inside = ROOT / node.module.replace(".", "/") / alias.name
                    is_module = inside.is_dir() or inside.with_suffix(".py").exists()
                    yield module, f"{node.module}.{alias.name}" if is_module else node.module


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def layer(module):
    """Its place in LAYERS. A top package and its two aliases stand above all that it holds."""
    for place, packages in enumerate(LAYERS):
        if any(f"{module}.".startswith(f"{package}.") for package in packages):
            return place
    assert module in ("trainers", "trainers.learner", "trainers.sweeps", "swarm_envs"), module
    return layer("swarm_envs.envs") - 0.5 if module == "swarm_envs" else -1


def test_each_package_imports_only_those_below_it():
    edges = {(one, other) for one, other in imports() if other.startswith(PACKAGES)}
    for module, imported in edges:
        same_package = module.split(".")[:2] == imported.split(".")[:2]
        assert same_package or layer(module) < layer(imported), (module, imported)
        if module.startswith("swarm_envs.core.consensus"):
            assert not re.match(r"swarm_envs.core.(bodies|world)", imported), module
    assert list(nx.simple_cycles(nx.DiGraph(edges))) == []


def test_only_the_rllib_package_imports_ray_or_torch():
    importers = {module for module, name in imports() if name.split(".")[0] in ("ray", "torch")}
    assert {".".join(module.split(".")[:2]) for module in importers} == {"trainers.rllib"}


def test_the_environments_name_no_learner():
    names = "|".join(name for name in ALGORITHMS if len(name) > 1)
    for path in (ROOT / "swarm_envs").rglob("*.py"):
        assert not re.search(rf"\b({names})\b", path.read_text()), path


def test_no_learner_reads_the_world():
    """A learning rule may hand its `Stage` on, but not look inside it."""
    for package in ("td", "crm", "hrm", "erg", "planning"):
        for path in (ROOT / "trainers" / package).glob("*.py"):
            if path.name == "rehearsal.py":  # its worlds are built from what was learned
                continue
            assert not re.search(r"\bstage\.\w|worlds\.(arrays|true_states)", path.read_text()), (
                path
            )
    assert not {"moments", "true_label", "state", "stuck"} & set(Senses._fields)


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
    types = Path("swarm_envs/core/consensus/types.py")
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
