"""How agents with tables of their own learn from each other: in meetings, 1 KiB at a time.

What an agent can pass on is kept in ledgers. A ledger is rows of records, and a record's first
field says how much stands behind it, such as a count of trials. Partners send each other the same
run of rows, and each keeps the weightier record of every pair. Records are replaced and never
added, so no observation counts twice, however often it goes round.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import rule
from swarm_envs.core.random import Purpose, below, new_stream

MESSAGE_BYTES = 1024
_ROW_NUMBER_BYTES = 4  # a message says where each of its runs begins


class Ledger(NamedTuple):
    records: Array  # [agent, row, byte]
    weight_bytes: int
    rows_sent: int  # in one message


class Mail(NamedTuple):
    """The ledgers that a learner shares."""

    ledgers: tuple[Ledger, ...]
    on: bool
    stream: Array  # picks the runs
    sent: Array  # [1] bytes so far, by all agents


def open_mail(tables: Sequence[Array], on: bool, seed: int) -> Mail:
    """`tables` are [agent, row] of records. Small ones go whole; large ones share the rest."""
    ledgers, room = {}, MESSAGE_BYTES - _ROW_NUMBER_BYTES * len(tables)
    smallest_first = sorted(range(len(tables)), key=lambda number: tables[number][0].nbytes)
    for place, number in enumerate(smallest_first):
        table = tables[number]
        rows = min(table.shape[1], room // (len(tables) - place) // table.itemsize)
        room -= rows * table.itemsize
        ledgers[number] = Ledger(
            records=table.view(np.uint8).reshape(*table.shape, table.itemsize),
            weight_bytes=table.dtype[0].itemsize,
            rows_sent=rows,
        )
    return Mail(
        ledgers=tuple(ledgers[number] for number in range(len(tables))),
        on=on,
        stream=new_stream(seed, Purpose.MESSAGES),
        sent=np.zeros(1, np.int64),
    )


def mail_state(mail: Mail) -> dict[str, Array]:
    """What a checkpoint needs, beside the tables themselves."""
    return {"mail.stream": mail.stream, "mail.sent": mail.sent}


@rule
def _keep_weightier(ledger: Ledger, one: int, other: int, row: int) -> None:
    ones, others = ledger.records[one, row], ledger.records[other, row]
    for place in range(ledger.weight_bytes - 1, -1, -1):  # the most significant byte is the last
        if ones[place] != others[place]:
            heavier, lighter = (ones, others) if ones[place] > others[place] else (others, ones)
            for byte in range(len(heavier)):
                lighter[byte] = heavier[byte]
            return


@rule
def exchange_messages(mail: Mail, meetings: Array) -> None:
    for meeting in range(len(meetings) if mail.on else 0):
        for ledger in mail.ledgers:
            rows, size = ledger.records.shape[1], ledger.records.shape[2]
            first = below(mail.stream, rows)
            for row in range(first, first + ledger.rows_sent):
                _keep_weightier(
                    ledger, meetings[meeting, 0], meetings[meeting, 1], row - rows * (row >= rows)
                )
            mail.sent[0] += 2 * (_ROW_NUMBER_BYTES + ledger.rows_sent * size)
