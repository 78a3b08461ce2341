"""Reward machines as DOT text and as pictures."""

import os
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

from swarm_envs.errors import InputError
from swarm_envs.files import Target, write_text
from swarm_envs.machine.spec import MachineSpec

MOST_DRAWN_STATES = 60
_FILLS = {"success": "#CCDDAA", "failure": "#FFCCCC", "running": "#BBCCEE"}


def arrows(spec: MachineSpec) -> dict[tuple[str, str], list[str]]:
    """For each pair of states, the captions of its edges: a guard, and any reward."""
    captions = defaultdict(list)
    for edge in spec.edges:
        guard = "otherwise" if edge.when == "true" else edge.when
        for source in edge.sources:
            captions[source, edge.to].append(guard + f" / {edge.reward:g}" * bool(edge.reward))
    return captions


def to_dot(spec: MachineSpec) -> str:
    def quoted(*lines: str) -> str:
        escaped = (
            line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines
        )
        return '"' + "\\n".join(" ".join(line.split()) for line in escaped) + '"'

    number = {state: index for index, state in enumerate(spec.states)}
    lines = ["digraph machine {", "  rankdir=LR;", "  start [shape=point];", "  start -> 0;"]
    for state, index in number.items():
        role = _role(spec, state)
        rings = 1 if role == "running" else 2
        style = f'peripheries={rings}, style=filled, fillcolor="{_FILLS[role]}"'
        lines.append(f"  {index} [label={quoted(state)}, {style}];")
    for (source, target), captions in arrows(spec).items():
        lines.append(f"  {number[source]} -> {number[target]} [label={quoted(*captions)}];")
    return "\n".join([*lines, "}\n"])


def draw(spec: MachineSpec, target: Target) -> None:
    if isinstance(target, str | os.PathLike) and Path(target).suffix in (".dot", ".gv"):
        write_text(target, to_dot(spec))
    elif len(spec.states) > MOST_DRAWN_STATES:
        raise InputError(f"a picture holds up to {MOST_DRAWN_STATES} states; write a .dot file")
    else:
        _paint(spec, target)


def _role(spec: MachineSpec, state: str) -> str:
    return "success" if state in spec.success else "failure" if state in spec.failure else "running"


def _layout(spec: MachineSpec) -> dict[str, complex]:
    """Columns by distance from the start, with the failures in a row below."""
    import networkx as nx

    graph = nx.DiGraph(list(arrows(spec)))
    depth = nx.single_source_shortest_path_length(graph, spec.start)
    columns = defaultdict(list)
    for state in spec.states:
        if state not in spec.failure:
            columns[depth.get(state, max(depth.values()) + 1)].append(state)
    places = {
        state: complex(2.7 * x, 1.9 * ((len(states) - 1) / 2 - row))
        for x, (_, states) in enumerate(sorted(columns.items()))
        for row, state in enumerate(states)
    }
    floor, middle = min(p.imag for p in places.values()) - 1.9, 2.7 * max(len(columns) - 2, 0) / 2
    return places | {s: complex(middle + 2.7 * i, floor) for i, s in enumerate(spec.failure)}


def _paint(spec: MachineSpec, target: Target) -> None:
    from matplotlib.patches import Circle, FancyArrowPatch

    from swarm_envs.figures import figure

    places, captions = _layout(spec), arrows(spec)
    xs, ys = [p.real for p in places.values()], [p.imag for p in places.values()]
    left, right, bottom, top = min(xs) - 1.3, max(xs) + 0.9, min(ys) - 0.9, max(ys) + 1.4
    with figure(target, right - left, top - bottom) as canvas:
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.axis("off")

        def write(at: complex, text: str, width: int, backed: bool) -> None:
            lines = [textwrap.fill(line, width, max_lines=3) for line in text.split("\n")[:4]]
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1} if backed else None
            axes.text(
                at.real, at.imag, "\n".join(lines), ha="center", va="center", size=9, bbox=box
            )

        def arrow(start: complex, end: complex, bend: float, gaps: tuple[int, int]) -> None:
            ends = (start.real, start.imag), (end.real, end.imag)
            style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 14, "color": "#444444"}
            style |= {"connectionstyle": f"arc3,rad={bend}", "shrinkA": gaps[0], "shrinkB": gaps[1]}
            axes.add_patch(FancyArrowPatch(*ends, **style))

        for state, at in places.items():
            role = _role(spec, state)
            for radius in (0.5,) if role == "running" else (0.5, 0.45):
                axes.add_patch(Circle((at.real, at.imag), radius, fc=_FILLS[role], ec="#444444"))
            write(at, state, 12, backed=False)
        arrow(places[spec.start] - 1.1, places[spec.start], 0, (0, 36))
        for (source, end), texts in captions.items():
            start, stop = places[source], places[end]
            if source == end:
                arrow(start - 0.2 + 0.46j, start + 0.2 + 0.46j, -1.5, (0, 0))
                write(start + 1.0j, "\n".join(texts), 26, backed=True)
                continue
            blocked = abs(stop - start) > 3.5 and (
                stop.imag == start.imag or stop.real == start.real
            )
            bend = 0.25 if (end, source) in captions or blocked else 0.0
            arrow(start, stop, bend, (36, 36))
            lift = 0.22j if not bend and stop.imag == start.imag else 0
            write(
                (start + stop) / 2 - 0.5j * bend * (stop - start) + lift, "\n".join(texts), 20, True
            )
