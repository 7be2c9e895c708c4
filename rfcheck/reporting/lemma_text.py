"""A lemma's results and witnesses in words."""

import shlex
from typing import Any

import numpy as np

from rfcheck.checking.results import Outcome
from rfcheck.checking.witness import LemmaWitness
from rfcheck.reporting import wording
from rfcheck.reporting.wording import number

_MOST_ENTRIES = 64


def conclusion(outcome: Outcome) -> str:
    """The overall verdict, with how much it rests on."""
    cases = sum(result.runs for result in outcome.results)
    basis = f"This is evidence from {cases:,} cases, not a proof." if cases else "sympy proved it."
    return wording.conclusion(outcome, basis)


def describe(witness: LemmaWitness, path: str | None = None) -> str:
    """The lemma, the case that breaks it, and how to see it again."""
    cut = "" if witness.scale == 1 else f" Here its right side is multiplied by {witness.scale:g}."
    lines = [
        f"Counterexample to {witness.claim}",
        f"Lemma. {witness.statement}{cut}",
        "Case.",
        *(f"  {name} = {_shown(value)}" for name, value in {**witness.constants, **witness.case}.items()),
        f"Result. {_violation(witness)} {witness.confirmed}",
    ]
    if path is not None:
        lines.append(f"Replay. rfcheck replay {shlex.join([path, witness.target or 'FILE.py:NAME'])}")
    return "\n".join(lines)


def _violation(witness: LemmaWitness) -> str:
    digits = next((d for d in range(4, 16) if number(witness.left, d) != number(witness.right, d)), 4)
    sides = f"left side is {number(witness.left, digits)}, and the right side {number(witness.right, digits)}"
    if (sample := witness.sample) is None:
        return f"The {sides}."
    significance = f"p = {number(sample.p_value, 2)}" if sample.p_value > 0 else "p < 1e-300"
    if sample.allowed_failure is None:
        over = "all outcomes" if sample.method == "sum" else f"{sample.draws} fresh draws ({significance})"
        return f"In the mean over {over}, the {sides}."
    if sample.probability is None:
        share = number(100 * sample.allowed_failure)
        rate = f"in {sample.failures} of {sample.draws} fresh {sample.method}, where {share}% may ({significance})"
    else:
        how = "at some n with probability at least" if sample.method == "crossing" else "with probability"
        rate = (
            f"{how} {number(sample.probability, 4)} by an exact sum, where it allows {number(sample.allowed_failure)}"
        )
    return f"It fails {rate}. In the draw that is shown, the {sides}."


def _shown(value: Any) -> str:
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):  # a file may hold anything
        return f"{value!r:.200}"
    if array.size > 1 and np.all(array == array.flat[0]):
        return f"{array.flat[0]:.6g} everywhere"
    formats: Any = {"float": lambda x: f"{x:.0f}" if x % 1 == 0 and abs(x) < 1e15 else f"{x:.6g}"}
    return " ".join(np.array2string(array, threshold=_MOST_ENTRIES, separator=", ", formatter=formats).split())
