"""How numbers and results are put into words, the same in the terminal, in pytest and in the report."""

import math
from collections.abc import Sequence

from rfcheck.checking.check import TRY_LEARNS
from rfcheck.checking.results import Drift, Outcome, Result, SearchSummary
from rfcheck.judge.verdicts import PRECEDENCE

NOTHING = "–"


def number(value: float | None, digits: int = 3) -> str:
    """To a few significant digits: 0.0123, 1,640, 5.8e9."""
    if value is None:
        return NOTHING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0 or 1e-3 <= abs(rounded) < 1e6:
        return f"{rounded:,.{max(digits, 6)}g}"
    mantissa, exponent = f"{rounded:.{digits - 1}e}".split("e")
    return f"{float(mantissa):.{digits}g}e{int(exponent)}"


def interval(ends: Sequence[float] | None, digits: int = 3) -> str:
    if ends is None:
        return NOTHING
    low, high = (number(end, digits) for end in ends)
    return low if low == high else f"{low} to {high}"


def coverage(result: Result) -> str:
    """The share of runs that satisfied the claim, with its 99% interval; or the mean against its bound."""
    if result.runs == 0:
        return NOTHING
    if result.failures is None:
        if result.constant is not None:
            return f"constant {number(result.constant)}"
        if result.mean is None:
            return f"bound {number(result.bound)}"
        return f"mean {number(result.mean)}, bound {number(result.bound)}"
    share = f"{result.runs - result.failures - result.undecided}/{result.runs}"
    if result.coverage_interval is None:
        return share
    return f"{share} {widened(result.coverage_interval)}"


def widened(ends: tuple[float, float]) -> str:
    """An interval of probabilities, rounded outward."""
    return f"[{math.floor(ends[0] * 1000) / 1000:g}, {math.ceil(ends[1] * 1000) / 1000:g}]"


def slack(result: Result) -> str:
    return interval(result.slack_interval)


def critical_scale(result: Result) -> str:
    if result.critical_scale is None or result.critical_scale_interval is None:
        return NOTHING
    low, high = result.critical_scale_interval
    return f"{number(result.critical_scale, 2)} [{number(low, 2)}, {number(high, 2)}]" if high else "0"


def critical_scales(results: Sequence[Result]) -> list[str]:
    """A line on the critical scales among the results, if there are any."""
    found = [f"{r.claim} {critical_scale(r)} on {r.mdp}" for r in results if critical_scale(r) != NOTHING]
    ending = "Other models may need more: `rfcheck sharpest` searches them."
    return [f"Critical scale of the bonus, on one model only: {'; '.join(found)}. {ending}"] if found else []


def engine(result: Result) -> str:
    return (result.engine or NOTHING) if result.eta is None else f"{result.engine} η={result.eta:g}"


def aim(result: Result) -> str:
    """The ε or the budget of the runs."""
    if result.engine == "reference" or (result.epsilon is None and result.episodes is None):
        return NOTHING
    return f"K={number(result.episodes)}" if result.epsilon is None else f"ε={number(result.epsilon)}"


def run_on(result: Result) -> str:
    return ", ".join(text for text in (engine(result), aim(result)) if text != NOTHING) or NOTHING


def provenance(outcome: Outcome) -> str:
    return f"rfcheck {outcome.versions['rfcheck']}, seed {outcome.seed}, effort {outcome.effort:g}"


def search(summary: SearchSummary) -> str:
    text = f"The search for {summary.claim} tried {summary.probes:,} candidates in {summary.runs:,} runs."
    if summary.closest_probe and summary.closest >= 1:
        text += f" On the model {summary.closest_probe}, every run that it tried met or passed the bound."
    elif summary.closest_probe and summary.closest > 0:
        slack = number(1 / summary.closest, 2)
        text += f" The bound was tightest, at {slack} times what it had to be, on the model {summary.closest_probe}."
    if summary.not_reached:
        text += f" {len(summary.not_reached)} were too costly at this effort, such as {summary.not_reached[0]}."
    return text


def sanity_warnings(outcome: Outcome) -> list[str]:
    """Why each sanity check that was not asked for by name was left open, on the first model where it was."""
    left_open = [result for result in outcome.results if not result.declared and result.verdict == "inconclusive"]
    first = {result.claim: result for result in reversed(left_open) if outcome.claims[result.claim] != "refuted"}
    return [f"Warning. {claim} on {result.mdp}: {' '.join(result.notes)}" for claim, result in reversed(first.items())]


def drift(change: Drift) -> str:
    return (
        f"{change.claim} on {change.mdp}: {change.quantity} went from {number(change.before)} to "
        f"{number(change.after)} (p = {number(change.p_value, 2)})."
    )


def conclusion(outcome: Outcome, basis: str | None = None) -> str:
    """The overall verdict, that of every declared claim, and how much a `holds` rests on."""
    declared = {result.claim for result in outcome.results if result.declared}
    named: dict[str, list[str]] = {verdict: [] for verdict in PRECEDENCE}
    for claim, verdict in outcome.claims.items():
        if claim in declared or verdict == "refuted":
            named[verdict].append(claim)
    if outcome.verdict == "vacuous" and not declared:
        return f"{outcome.algorithm}: vacuous. It declares no claim, and sanity checks can only refute. {TRY_LEARNS}"
    deciding = ", ".join(named.pop(outcome.verdict))
    is_named = deciding not in ("", outcome.algorithm)
    parts = [f"{outcome.algorithm}: {outcome.verdict}" + (f" ({deciding})." if is_named else ".")]
    if outcome.verdict == "holds":
        parts.append(basis or _basis_of_runs(outcome))
    parts += [f"{verdict.capitalize()}: {', '.join(claims)}." for verdict, claims in named.items() if claims]
    return " ".join(parts)


def _basis_of_runs(outcome: Outcome) -> str:
    models = len({result.mdp for result in outcome.results if result.verdict == "holds" and result.declared})
    tried = sum(summary.probes for summary in outcome.searches)
    searched = f"and a search of {tried:,} candidates" if tried else "with no search"
    evidence = f"evidence from {models} {'model' if models == 1 else 'models'} {searched}, not a proof"
    proved = {claim: proof for claim, proof in outcome.proofs.items() if outcome.claims[claim] == "holds"}
    if not proved:
        return f"This is {evidence}."
    where = "at the sizes above" if any(proof.sizes for proof in proved.values()) else "for all sizes"
    held = {result.claim for result in outcome.results if result.declared and outcome.claims[result.claim] == "holds"}
    return f"Proved {where}: {', '.join(proved)}." + (f" The rest is {evidence}." if held - proved.keys() else "")
