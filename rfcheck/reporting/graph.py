"""A small model, drawn as a graph."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rfcheck.mdp.model import MDP
from rfcheck.reporting.document import Canvas, Figure
from rfcheck.reporting.svg import COLOURS
from rfcheck.reporting.wording import number

_MOST_STATES, _MOST_STAGES, _MOST_ACTIONS, _MOST_EDGES, _MOST_LABELLED_EDGES = 8, 6, 4, 120, 24
_RADIUS, _LONGEST_NAME = 0.16, 8

Node = tuple[int, int]  # (stage, state); a stationary model has only stage 0


class Arrow(NamedTuple):
    source: Node
    target: Node
    action: int | None  # None if all actions agree
    probability: float


def graph_of(mdp: MDP, marked: tuple[int | None, int | None] = (None, None)) -> Figure | None:
    """None for a model that is too large to read. `marked` is a (stage, state) to ring in red."""
    if mdp.S > _MOST_STATES or mdp.A > _MOST_ACTIONS or (mdp.H > _MOST_STAGES and not mdp.stationary):
        return None
    nodes, edges = _walk(mdp)
    if len(edges) > _MOST_EDGES:
        return None
    sentence = (
        "Arrows are transitions, grey where all actions agree, and r gives each action's reward. A start is shaded"
    )
    sentence += "." if marked[1] is None else ", and the state of the violation is red."
    ring = (0 if mdp.stationary else marked[0] or 0, marked[1])
    height = 1.7 + 0.25 * mdp.S if mdp.stationary else 0.7 + 0.75 * mdp.S
    return Figure("model", sentence, partial(_draw, mdp, nodes, edges, ring), height)


def _walk(mdp: MDP) -> tuple[list[Node], list[Arrow]]:
    """Every state of a stationary model; else those that can be reached at each stage."""
    P, step = mdp.with_horizon(1).transitions if mdp.stationary else mdp.transitions, int(not mdp.stationary)
    nodes = [(0, s) for s in range(mdp.S) if mdp.stationary or mdp.start_distribution[s] > 0]
    edges = []
    for h, s in nodes:  # the list grows as it is read
        agree = bool((P[h, s] == P[h, s, 0]).all())
        for a, following in np.argwhere(P[h, s, : 1 if agree else mdp.A]).tolist() if h + step < mdp.H else ():
            edges.append(Arrow((h, s), (h + step, following), None if agree else a, P[h, s, a, following]))
            if edges[-1].target not in nodes:
                nodes.append(edges[-1].target)
    return nodes, edges


def _draw(mdp: MDP, nodes: list[Node], edges: list[Arrow], ring: tuple[int, int | None], canvas: Canvas) -> None:
    from matplotlib.patches import Circle

    axes, states, actions = canvas.subplots(), mdp.origin.state_names, mdp.origin.action_names
    places = {(h, s): complex(1.3 * s, 0) if mdp.stationary else complex(1.8 * h, -0.8 * s) for h, s in nodes}
    parallel: dict[tuple[Node, Node], int] = defaultdict(int)
    for edge in edges:
        rank = parallel[edge.source, edge.target] = parallel[edge.source, edge.target] + 1
        _draw_edge(axes, edge, places, rank, mdp.stationary, labelled=len(edges) <= _MOST_LABELLED_EDGES)
    for (h, s), at in places.items():
        fill = "#dfeef8" if h == 0 and mdp.start_distribution[s] > 0 else "w"
        outline = {"ec": "#b3261e", "lw": 2.2} if (h, s) == ring else {"ec": "#333333"}
        axes.add_patch(Circle((at.real, at.imag), _RADIUS, fc=fill, zorder=3, **outline))
        name = states[s][:_LONGEST_NAME] if states else str(s)
        axes.text(at.real, at.imag, name, ha="center", va="center", zorder=4, size=9 if len(name) < 4 else 6.5)
        if mdp.rewards is not None and mdp.rewards[h, s].any():
            paid = mdp.rewards[h, s, : 1 if np.ptp(mdp.rewards[h, s]) == 0 else mdp.A]
            text = "r = " + ", ".join(number(reward, 2) for reward in paid)
            axes.text(at.real, at.imag - _RADIUS - 0.03, text, ha="center", va="top", size=7.5, zorder=4, bbox=_PLATE)
    for h in () if mdp.stationary else {h for h, _ in nodes}:
        axes.text(1.8 * h, 0.3, f"stage {h}", ha="center", color="#555555", size=8)
    for a in sorted({edge.action for edge in edges if edge.action is not None}):
        axes.plot([], [], color=COLOURS[a], label=f" {actions[a]}" if actions else f"action {a}")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    axes.update_datalim([(at.real + side, at.imag + side) for at in places.values() for side in (-0.4, 0.4)])
    axes.autoscale_view()
    axes.set_aspect("equal", anchor="W")
    axes.set_axis_off()


_PLATE = {"fc": "w", "ec": "none", "pad": 0.6, "alpha": 0.85}


def _draw_edge(axes: Any, edge: Arrow, places: dict[Node, complex], rank: int, in_a_row: bool, labelled: bool) -> None:
    """A cubic Bézier curve between points of the complex plane. Parallel edges bend further by their `rank`."""
    start, end, t = places[edge.source], places[edge.target], np.linspace(0, 1, 200)
    if start == end:
        first, second = (start + (0.3 + 0.3 * rank) * (1j + side) for side in (-0.55, 0.55))
    else:
        bend = 0.1 + 0.12 * rank if in_a_row else 0.1 * (rank // 2) * (-1) ** rank
        first, second = (start + (end - start) * (share + 1j * bend) for share in (1 / 3, 2 / 3))
    curve = (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * first + t * second) + t**3 * end
    curve = curve[(abs(curve - start) > _RADIUS) & (abs(curve - end) > _RADIUS)]
    colour = "#666666" if edge.action is None else COLOURS[edge.action]
    axes.plot(curve.real[:-3], curve.imag[:-3], color=colour, linewidth=0.5 + 1.3 * edge.probability)
    head = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 0.5}
    axes.annotate("", (curve[-1].real, curve[-1].imag), (curve[-6].real, curve[-6].imag), arrowprops=head)
    if labelled and edge.probability < 1:
        at = curve[int(len(curve) * (0.5 if in_a_row else 0.12 + 0.14 * rank))]
        axes.text(at.real, at.imag, number(edge.probability), ha="center", va="center", size=7.5, c=colour, bbox=_PLATE)
