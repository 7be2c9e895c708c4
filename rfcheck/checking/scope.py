"""What a verdict is about: the quantifiers and setting that were tested, and how far the runs reached."""

import math
from collections.abc import Sequence

from rfcheck.checking.results import Result, median
from rfcheck.checking.setting import describe_setting
from rfcheck.checking.verdicts import FINE_ETA, Sample
from rfcheck.engine.settings import MOST_EPISODES


def scope_of(results: Sequence[Result]) -> str:
    """One line for the results of one claim. Those with no runs add nothing to it."""
    played = [result for result in results if isinstance(result.sample, Sample)]
    if not played:
        return next((result.scope for result in results if result.scope), "")
    case = played[0].sample.case
    setting = describe_setting(case.algorithm) + (", within its hypotheses" if case.guarantee.applies else "")
    parts = [_quantifiers([result.sample for result in played]), setting]
    return "; ".join(parts if case.claim.experiment else [*parts, _reach(played)])


def count(number: float) -> str:
    """As 4,000 or 5.8e9."""
    return f"{number:,.0f}" if number < 1e6 else f"{number:.2g}".replace("e+0", "e").replace("e+", "e")


def _quantifiers(samples: Sequence[Sample]) -> str:
    sample, case = samples[0], samples[0].case
    models = ", with each run drawing its own model" if case.draws_models else ""
    if case.guarantee.in_expectation:
        if case.guarantee.open_constant or (case.claim.function is None and math.isfinite(sample.span[1])):
            return f"in expectation{models}"
        ends = [sample.judged_range for sample in samples]  # no sample bounds a mean without a range
        least, most = max(low for low, _ in ends), min(high for _, high in ends)
        return f"in expectation{models}, with values taken to lie in [{least:.3g}, {most:.3g}]"
    failures = sorted({sample.case.allowed_failure for sample in samples}, reverse=True)
    chances = [f"{max(1 - failure, 0):.6g}" if failure >= 1e-4 else f"1 − {failure:.3g}" for failure in failures]
    chance = "always" if case.claim.kind == "always" else f"with probability ≥ {_between(chances)}"
    if case.claim.experiment is not None or (case.claim.kind == "always" and case.claim.expected_of):
        return chance
    if not case.claim.time_uniform:
        return f"{chance}, at {'the stop' if case.algorithm.stops else 'the end of the run'}{models}"
    return f"{chance}, at {'each fixed episode' if sample.is_per_episode else 'all episodes at once'}{models}"


def _reach(results: Sequence[Result]) -> str:
    def lengths(episodes: Sequence[float]) -> str:
        return _between([count(number) for number in sorted(episodes)])

    if results[-1].verdict == "refuted" and results[-1].sample.case.claim.time_uniform:
        settings = results[-1].sample.case.settings  # its runs end at their violations, so how far they got says little
        end = (
            "to their stop"
            if settings.last_episode == MOST_EPISODES
            else f"for up to {count(settings.last_episode)} episodes"
        )
        return f"{settings.engine} runs {end}" + ("" if settings.eta is None else f" (η = {settings.eta:g})")
    batched = [result for result in results if result.eta is not None]
    exact = [median(r.sample.episodes) if r.eta is None else r.exact_episodes for r in results]
    parts = []
    if batched:
        etas = _between([f"{eta:g}" for eta in sorted(result.eta or 0.0 for result in batched)])
        held = ", each batch holding one of its draws" * batched[0].sample.case.algorithm.randomised
        reached = lengths([median(result.sample.episodes) or 0 for result in batched])
        parts.append(f"batched runs reached {reached} episodes (η = {etas}{held})")
    if reached_exactly := [episodes for episodes in exact if episodes is not None]:
        parts.append(f"exact runs reached {lengths(reached_exactly)}" + " episodes" * (not batched))
    if any(result.cost_runs for result in results):
        parts.append(f"costs were measured at η ≤ {FINE_ETA:g}")
    return ", ".join(parts)


def _between(ordered: Sequence[str]) -> str:
    return ordered[0] if ordered[0] == ordered[-1] else f"{ordered[0]} to {ordered[-1]}"
