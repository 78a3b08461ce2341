"""The `swarm` command. Commands import what they need when they run, so `--help` is instant."""

import sys

import typer

from trainers.cli import experiments, runs, tasks

app = typer.Typer(
    help="Reinforcement learning on swarms with reward machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (tasks.app, runs.app, experiments.app):
    app.add_typer(commands)


def main() -> None:
    try:
        app(prog_name="swarm")
    except KeyboardInterrupt:
        sys.exit(130)
