"""Write docs/reference.md from the docstrings and the command's own help."""

import inspect
from pathlib import Path

import typer

import swarm_envs
import trainers
from trainers.base.policy import GridPolicy, Robot, Team
from trainers.cli import app

_CLASSES = {
    swarm_envs.RewardMachine: ("from_ltl", "load", "step", "run", "draw", "to_dot"),
    swarm_envs.Node: ("reset", "sense", "message", "receive"),
    GridPolicy: ("act", "team", "robot", "on"),
    Team: ("act",),
    Robot: ("act",),
}


def _entry(name: str, function: object) -> str:
    parameters = inspect.signature(function).parameters.values()
    shown = [
        str(p.replace(annotation=p.empty))
        if not callable(p.default) or p.default is p.empty
        else f"{p.name}=..."
        for p in parameters
        if p.name != "self"
    ]
    return f"### `{name}({', '.join(shown)})`\n\n{inspect.getdoc(function)}\n"


def _python() -> list[str]:
    entries = []
    for module in swarm_envs, trainers:
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)):
                entries.append(_entry(f"{module.__name__}.{name}", function))
    for owner, methods in _CLASSES.items():
        title = owner.__name__
        if title in swarm_envs.__all__:
            entries.append(_entry(f"swarm_envs.{title}", owner))
        variable = {"GridPolicy": "policy", "Team": "team", "Robot": "robot"}.get(title, title)
        entries += [_entry(f"{variable}.{name}", getattr(owner, name)) for name in methods]
    return entries


def _spelling(parameter) -> str:
    return parameter.opts[0] if parameter.param_type_name == "option" else parameter.name.upper()


def _commands() -> list[str]:
    entries = []
    for name, command in typer.main.get_command(app).commands.items():
        rows = [f"| `{_spelling(one)}` | {one.help or ''} |" for one in command.params]
        table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
        entries.append(f"### `swarm {name}`\n\n{command.help}\n\n{table}\n")
    return entries


def page() -> str:
    note = "Bad input raises `InputError`. `docs/write_reference_page.py` writes this page.\n"
    return "\n".join(
        ["# Reference\n", note, "## Python\n", *_python(), "## The command\n", *_commands()]
    )


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")
