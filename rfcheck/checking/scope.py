"""What a verdict is about: the quantifiers and setting that were tested, and how far the runs reached."""

from collections.abc import Iterable, Sequence

from rfcheck.algorithms.setting import describe_setting
from rfcheck.checking.results import Result, median
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import SanityCheck, procedure_of
from rfcheck.counting import count
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.judge import thresholds


def scope_of(results: Sequence[Result]) -> str:
    """One line for the results of one claim. Those with no runs add nothing to it."""
    played = [result for result in results if result.sample is not None]
    if not played:
        return next((result.scope for result in results if result.scope), "")
    case = played[0].case
    setting = describe_setting(case.algorithm) + (", within its hypotheses" if case.claim.applies else "")
    parts = [_quantifiers([result.case for result in played]), setting]
    return "; ".join(parts if procedure_of(case.claim) else [*parts, _reach(played)])


def _quantifiers(cases: Sequence[Case]) -> str:
    claim = cases[0].claim
    models = ", with each run drawing its own model" if claim.draws_models else ""
    if claim.in_expectation:
        return f"in expectation{models}"
    failures = sorted({case.allowed_failure for case in cases}, reverse=True)
    chances = [f"{max(1 - failure, 0):.6g}" if failure >= 1e-4 else f"1 − {failure:.3g}" for failure in failures]
    chance = "always" if claim.kind == "always" else f"with probability ≥ {_between(chances)}"
    if isinstance(claim, SanityCheck):
        return chance
    if claim.stated:
        return f"{chance}, within ε = {cases[0].settings.accuracy:g} of optimal late in the run"
    if not claim.time_uniform:
        return f"{chance}, at {'the stop' if cases[0].algorithm.stops else 'the end of the run'}{models}"
    return f"{chance}, at {'each fixed episode' if claim.episodes == 'each' else 'all episodes at once'}{models}"


def _reach(results: Sequence[Result]) -> str:
    last = results[-1].case
    if results[-1].verdict == "refuted" and last.claim.time_uniform:
        settings = last.settings  # its runs end at their violations, so how far they got says little
        has_limit = settings.last_episode < MOST_EPISODES
        end = f"for up to {count(settings.last_episode)} episodes" if has_limit else "to their stop"
        return f"{settings.engine} runs {end}" + ("" if settings.eta is None else f" (η = {settings.eta:g})")
    parts = []
    if batched := [result for result in results if result.eta is not None]:
        etas = _between([f"{eta:g}" for eta in sorted(result.eta or 0.0 for result in batched)])
        parts.append(f"batched runs reached {_lengths(map(_episodes_played, batched))} episodes (η = {etas})")
    exact = [_episodes_played(result) if result.eta is None else result.exact_episodes for result in results]
    if reached := [episodes for episodes in exact if episodes is not None]:
        parts.append(f"exact runs reached {_lengths(reached)}" + ("" if batched else " episodes"))
    if any(result.cost_runs for result in results):
        parts.append(f"costs were measured at η ≤ {thresholds.FINE_ETA:g}")
    return ", ".join(parts)


def _episodes_played(result: Result) -> float:
    return median([run.episodes for run in result.sample.trials])


def _lengths(episodes: Iterable[float]) -> str:
    return _between([count(number) for number in sorted(episodes)])


def _between(ordered: Sequence[str]) -> str:
    return ordered[0] if ordered[0] == ordered[-1] else f"{ordered[0]} to {ordered[-1]}"
