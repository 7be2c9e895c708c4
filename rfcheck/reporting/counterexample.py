"""A witness as a few lines of text that could go into a paper."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from rfcheck.checking.witness import (
    DRAWN_MODEL,
    AnyWitness,
    CalculatedWitness,
    LemmaWitness,
    RunWitness,
    StoredSettings,
)
from rfcheck.claims.run_lemmas import STEP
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
    lines = [
        f"Counterexample to {witness.claim} for {witness.algorithm}",
        f"Claim. {witness.statement}",
        *(_lines_of_runs(witness) if isinstance(witness, RunWitness) else _lines_of_a_calculation(witness)),
    ]
    if path is not None:
        lines.append(f"Replay. rfcheck replay {shlex.join([path, witness.target or 'FILE.py:NAME'])}")
    return "\n".join(lines)


def _aim(settings: StoredSettings) -> str:
    return f"ε = {number(settings.epsilon)}" if settings.episodes is None else f"K = {number(settings.episodes)}"


def _lines_of_a_calculation(witness: CalculatedWitness) -> list[str]:
    model, settings, (paying, dead) = witness.model, witness.settings, witness.model.ends
    toss = f"goes to {paying} ({number(model.heads, 6)}), {dead} ({number(1 - model.heads, 6)})"
    if model.stage:
        forks = "state 3" if model.S == 4 else f"each of the states 3 to {model.S - 1:,}"
        when = "" if model.stage == 1 else f" stays until stage {model.stage - 1}, and then"
        coins = [
            f"state 0{when} goes to a fork ({number(model.reach)}), or else to 1 or 2 at even odds",
            f"{forks} is a fork, and {toss}",
        ]
    else:
        coins = [f"state 0, stage 0: {toss}"]
    chances = f"{number(witness.probability)}, where {number(witness.allowed_failure)} is allowed"
    return [
        f"Model. S = {number(model.S)}, A = 1, H = {model.H}, start 0; δ = {number(settings.delta)}, {_aim(settings)}.",
        *(f"  {line}" for line in coins),
        f"  from then on, state {paying} pays {number(model.pay, 4)} and stays, and state {dead} pays 0 and stays",
        f"Result. It fails with probability at least {chances}. {witness.confirmed}",
        f"Violation. If {witness.heads:,} of {witness.draws:,} draws at stage {model.stage} go to state {paying}: "
        f"{_both_sides(witness.sides, witness.measured, witness.bound)}.",
    ]


def _lines_of_runs(witness: RunWitness) -> list[str]:
    mdp, settings, aim = witness.mdp, witness.settings, _aim(witness.settings)
    if settings.limit < (settings.episodes or MOST_EPISODES):
        aim += f"; the runs were cut off after {number(settings.limit)} episodes"
    start = _state(mdp, int(mdp.start_distribution.argmax()))
    is_drawn = DRAWN_MODEL in witness.violation.evidence
    return [
        f"Model. S = {mdp.S}, A = {mdp.A}, H = {mdp.H}, start {start}; δ = {number(settings.delta)}, {aim}.",
        *(f"  {line}" for line in _capped(_model_lines(mdp))),
        *(["  Rewards are observed as Bernoulli draws with these means."] if mdp.noisy_rewards else []),
        *(["  Each run draws its own model. This is that of the run below."] if is_drawn else []),
        f"Result. {_rate(witness)} {witness.confirmed}",
        *_violation_lines(witness, mdp),
    ]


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
        text += f": {_both_sides(witness.sides, found.measured, found.bound)}"
    yield text + (f". That is the step {found.evidence[STEP]}." if STEP in found.evidence else ".")
    if "reward" in found.evidence:
        yield from (f"  {line}" for line in _capped(_worst_case_lines(found.evidence, mdp)))


def _both_sides(names: tuple[str, str], measured: float, bound: float | None) -> str:
    """With enough digits to tell them apart."""
    digits = next((d for d in range(4, 16) if number(measured, d) != number(bound, d)), 4)
    text = f"{names[0]} = {number(measured, digits)}"
    return text if bound is None else f"{text}, but {names[1]} = {number(bound, digits)}"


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
    """One line per state and action, with the states, the stages and the actions that agree put together."""

    def rows_of(s: int) -> list[tuple[str, ...]]:
        return [tuple(_row(mdp, h, s, a) for a in range(mdp.A)) for h in range(1 if mdp.stationary else mdp.H)]

    for rows, alike in groupby(range(mdp.S), key=rows_of):
        states = _numbered("state", list(alike), mdp.origin.state_names)
        for actions, group in groupby(range(len(rows)), key=rows.__getitem__):
            stages = list(group)
            when = "" if len(stages) == len(rows) else f", {_numbered('stage', stages)}"
            for text, same in groupby(range(mdp.A), key=actions.__getitem__):
                chosen = list(same)
                which = "" if len(chosen) == mdp.A else f", {_numbered('action', chosen, mdp.origin.action_names)}"
                yield f"{states}{when}{which}: {text}"


def _row(mdp: MDP, h: int, s: int, a: int) -> str:
    lists = mdp.lists
    row = ((h if lists.stages > 1 else 0) * mdp.S + s) * mdp.A + a
    entries = range(lists.offsets[row], lists.offsets[row + 1])
    if len(entries) == 1:
        moves = "stays" if lists.states[entries[0]] == s else f"goes to {_state(mdp, lists.states[entries[0]])}"
    else:
        shown = list(islice(_successors(mdp, entries), _MOST_SUCCESSORS + 1))
        moves = f"goes to {_listed(shown, _MOST_SUCCESSORS)}"
    rewards = mdp.stored_rewards
    return moves if rewards is None else f"pays {number(rewards[h % len(rewards), s, a], 4)}, {moves}"


def _successors(mdp: MDP, entries: range) -> Iterator[str]:
    """Three or more neighbouring states that are equally likely are named as a range."""
    states, chances = mdp.lists.states, mdp.lists.probabilities
    for (_, chance), group in groupby(entries, key=lambda i: (states[i] - i, chances[i])):
        alike = [states[i] for i in group]
        if len(alike) > 2 and not mdp.origin.state_names:
            yield f"{alike[0]}–{alike[-1]} ({number(chance, 6)} each)"
        else:
            yield from (f"{_state(mdp, s)} ({number(chance, 6)})" for s in alike)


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
