"""Evaluations as TensorBoard events."""

from pathlib import Path

from trainers.runs.records import Rows

EVENTS = "tensorboard"


def write_events(folder: Path, rows: Rows) -> None:
    from tensorboardX import SummaryWriter

    # A resumed run writes all its rows again, and `purge_step` hides the earlier copies.
    with SummaryWriter(str(folder), purge_step=0) as writer:
        for row in rows:
            for name, value in row.items():
                if name != "env_steps" and value is not None:
                    writer.add_scalar(name, value, row["env_steps"])
