"""A witness as a few lines of text that could go into a paper."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from rfcheck.checking.witness import DRAWN_MODEL, AnyWitness, LemmaWitness, RunWitness
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.mdp.model import MDP
from rfcheck.reporting import lemma_text
from rfcheck.reporting.phrases import counted
from rfcheck.reporting.wording import number

_MOST_LINES = 24
_MOST_SUCCESSORS = 6


def describe(witness: AnyWitness, path: str | None = None) -> str:
    """The claim, the model, what happened on it, and how to see it again."""
    if isinstance(witness, LemmaWitness):
        return lemma_text.describe(witness, path)
    mdp, settings = witness.mdp, witness.settings
    aim = f"ε = {number(settings.epsilon)}" if settings.episodes is None else f"K = {number(settings.episodes)}"
    if settings.limit < (settings.episodes or MOST_EPISODES):
        aim += f"; the runs were cut off after {number(settings.limit)} episodes"
    start = _state(mdp, int(mdp.start_distribution.argmax()))
    is_drawn = DRAWN_MODEL in witness.violation.evidence
    lines = [
        f"Counterexample to {witness.claim} for {witness.algorithm}",
        f"Claim. {witness.statement}",
        f"Model. S = {mdp.S}, A = {mdp.A}, H = {mdp.H}, start {start}; δ = {number(settings.delta)}, {aim}.",
        *(f"  {line}" for line in _capped(_model_lines(mdp))),
        *(["  Rewards are observed as Bernoulli draws with these means."] if mdp.noisy_rewards else []),
        *(["  Each run draws its own model. This is that of the run below."] if is_drawn else []),
        f"Result. {_rate(witness)} {witness.confirmed}",
        *_violation_lines(witness, mdp),
    ]
    if path is not None:
        lines.append(f"Replay. rfcheck replay {shlex.join([path, witness.target or 'FILE.py:NAME'])}")
    return "\n".join(lines)


def _rate(witness: RunWitness) -> str:
    significance = f"p = {number(witness.p_value, 2)}" if witness.p_value > 0 else "p < 1e-300"
    if witness.allowed_failure is None:
        sides = f"{number(witness.mean)} on average, against a bound of {number(witness.violation.bound)}"
        return f"Over {witness.runs} runs, {witness.sides[0]} is {sides} ({significance})."
    if witness.allowed_failure == 0:
        return f"It fails in {witness.failures} of {witness.runs} runs."
    allowed = f"{number(100 * witness.allowed_failure)}% may"
    return f"It fails in {witness.failures} of {witness.runs} runs, where {allowed} ({significance})."


def _state(mdp: MDP, s: int) -> str:
    """As the user's file or environment names it."""
    return _named(mdp.origin.state_names, s)


def _action(mdp: MDP, a: int) -> str:
    return _named(mdp.origin.action_names, a)


def _named(names: Sequence[str] | None, index: int) -> str:
    return names[index] if names and 0 <= index < len(names) else str(index)


def _violation_lines(witness: RunWitness, mdp: MDP) -> Iterator[str]:
    found, origin = witness.violation, mdp.origin
    indices, names = (found.stage, found.state, found.action), (None, origin.state_names, origin.action_names)
    axes = zip(("stage", "state", "action"), indices, names, strict=True)
    cell = ", ".join(f"{axis} {_named(labels, index)}" for axis, index, labels in axes if index is not None)
    text = f"First violation. In run {found.run}, after {counted(found.episode, 'episode')}" + (
        f", at {cell}" if cell else ""
    )
    if found.measured is not None:
        digits = next((d for d in range(4, 16) if number(found.measured, d) != number(found.bound, d)), 4)
        text += f": {witness.sides[0]} = {number(found.measured, digits)}"
        text += "" if found.bound is None else f", but {witness.sides[1]} = {number(found.bound, digits)}"
    yield text + "."
    if "reward" in found.evidence:
        yield from (f"  {line}" for line in _capped(_worst_case_lines(found.evidence, mdp)))


def _worst_case_lines(evidence: dict[str, list], mdp: MDP) -> Iterator[str]:
    stages, most = [], 2 * _MOST_SUCCESSORS
    for actions, rewards in zip(evidence["policy"], np.round(evidence["reward"], 4), strict=True):
        paid = [
            f"r({_state(mdp, s)},{_action(mdp, a)}) = {rewards[s, a]:g}" for s, a in np.argwhere(rewards)[: most + 1]
        ]
        label = "{}: " if mdp.origin.state_names else ""
        policy = [label.format(_state(mdp, s)) + _action(mdp, a) for s, a in enumerate(actions[: most + 1])]
        stages.append(f"π = [{_listed(policy, most)}], {_listed(paid, most) or 'r = 0'}")
    for text, group in groupby(range(len(stages)), key=stages.__getitem__):
        yield f"{_numbered('stage', list(group))}: {text}"


def _model_lines(mdp: MDP) -> Iterator[str]:
    """One line per state and action, with the stages and the actions that agree put together."""
    for s in range(mdp.S):
        rows = [tuple(_row(mdp, h, s, a) for a in range(mdp.A)) for h in range(mdp.H)]
        for actions, group in groupby(range(mdp.H), key=rows.__getitem__):
            stages = list(group)
            when = "" if len(stages) == mdp.H else f", {_numbered('stage', stages)}"
            for text, same in groupby(range(mdp.A), key=actions.__getitem__):
                chosen = list(same)
                which = "" if len(chosen) == mdp.A else f", {_numbered('action', chosen, mdp.origin.action_names)}"
                yield f"state {_state(mdp, s)}{when}{which}: {text}"


def _row(mdp: MDP, h: int, s: int, a: int) -> str:
    lists = mdp.lists
    row = ((h if lists.stages > 1 else 0) * mdp.S + s) * mdp.A + a
    entries = range(lists.offsets[row], lists.offsets[row + 1])[: _MOST_SUCCESSORS + 1]
    if len(entries) == 1:
        moves = "stays" if lists.states[entries[0]] == s else f"goes to {_state(mdp, lists.states[entries[0]])}"
    else:
        shown = [f"{_state(mdp, lists.states[i])} ({number(lists.probabilities[i], 6)})" for i in entries]
        moves = f"goes to {_listed(shown, _MOST_SUCCESSORS)}"
    rewards = mdp.stored_rewards
    return moves if rewards is None else f"pays {number(rewards[h % len(rewards), s, a], 4)}, {moves}"


def _listed(items: list[str], most: int) -> str:
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])


def _numbered(noun: str, indices: Sequence[int], names: Sequence[str] | None = None) -> str:
    if names or len(indices) == 1:
        listed = _listed([_named(names, i) for i in indices], _MOST_SUCCESSORS)
        return f"{noun} {listed}" if len(indices) == 1 else f"{noun}s {listed}"
    return f"{noun}s {indices[0]}–{indices[-1]}"


def _capped(lines: Iterator[str]) -> list[str]:
    first = list(islice(lines, _MOST_LINES + 1))
    return first if len(first) <= _MOST_LINES else [*first[:_MOST_LINES], "… (the witness file has the rest)"]
