"""The judge: an exact sum where there is one; else the sequential test, and a confirmation of what batches showed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from rfcheck.judge import evidence, sizes, thresholds
from rfcheck.judge.budget import Budget
from rfcheck.judge.experiment import Experiment, Fidelity
from rfcheck.judge.quantifiers import Always
from rfcheck.judge.sample import Sample, sample_until
from rfcheck.judge.verdicts import Judgement, conclude, unconfirmed


def judge(
    experiment: Experiment, budget: Budget, trials: int = 1, *, is_fixed: bool = False, only_refutes: bool = False
) -> Judgement:
    """The verdict of `trials` fresh trials, and of a second sample if they leave it open.

    With `is_fixed`, no sample has another size. With `only_refutes`, as for a sanity check, a clean start is a pass.
    """
    if (summed := experiment.exact()) is not None:
        return conclude(summed)

    def is_settled(early: Judgement) -> bool:
        return _can_show_nothing(early.sample) or (only_refutes and _is_clean_start(early.sample))

    interim = () if is_fixed else sizes.interim(experiment, trials)
    judgement = sequential_test(experiment, budget, [trials], is_settled, interim)
    if only_refutes and judgement.sample.size < trials and _is_clean_start(judgement.sample):
        return replace(judgement, verdict="holds", reason="")
    is_near = judgement.verdict == "holds" and judgement.sample.is_too_coarse and not only_refutes
    if is_near or _more_could_tell(judgement):
        finer, later = sizes.second_test(judgement.sample, budget, is_fixed)
        if later:
            judgement = sequential_test(finer, budget, later, lambda found: not _more_could_tell(found))
    if judgement.verdict == "refuted" and judgement.sample.experiment.fidelity is not Fidelity.EXACT:
        return confirm(judgement.sample, budget)
    return judgement


def sequential_test(
    experiment: Experiment,
    budget: Budget,
    planned: Sequence[int],
    is_settled: Callable[[Judgement], bool],
    interim: Sequence[int] = (),
) -> Judgement:
    """One fresh sample, examined at sizes that were fixed beforehand, until it refutes the statement or is settled.

    All the sizes share one level of the budget, and the planned ones share the risk of an interval. So both error
    rates hold whatever `is_settled` is.
    """
    all_sizes = [*interim, *planned]
    level = budget.spend_level() / len(all_sizes)

    def examine(sample: Sample) -> Judgement:
        return conclude(sample, level, level if sample.size in interim else thresholds.INTERVAL_RISK / len(planned))

    def is_over(sample: Sample) -> bool:
        judgement = examine(sample)
        return judgement.verdict == "refuted" or is_settled(judgement)

    return examine(sample_until(Sample(experiment, budget.fresh_seed()), all_sizes, is_over))


def confirm(candidate: Sample, budget: Budget) -> Judgement:
    """`refuted`, or else `inconclusive`, for a sample that looks bad. It may have been picked for that, or batched.

    So it is no evidence itself, unless it holds a true violation of a statement that allows none.
    """
    experiment = candidate.experiment
    if isinstance(experiment.quantifier, Always) and experiment.fidelity is Fidelity.EXACT:
        return conclude(candidate)
    has_faded = False
    for finer, planned in experiment.confirmations(candidate, budget):
        fresh = _test_to_refute(finer, budget, planned)
        if fresh.verdict == "refuted" and finer.fidelity is Fidelity.EXACT:
            return fresh
        if fresh.verdict == "refuted" and finer.fidelity is Fidelity.CONVERGENT and finer.eta < experiment.eta:
            return _if_it_persists(candidate, fresh, budget)
        has_faded = _has_faded(fresh.sample)
    return _unconfirmed(candidate, has_faded)


def retest(experiment: Experiment, seed: int, trials: int) -> Judgement:
    """The verdict of a witness's own trials, whose size was fixed when it was stored."""
    sample = experiment.exact() or Sample(experiment, seed).grow_to(trials)
    judgement = conclude(sample, thresholds.FALSE_ALARM)
    if judgement.verdict == "refuted" and experiment.fidelity is Fidelity.UNKNOWN:
        return _unconfirmed(sample, has_faded=False)
    return judgement


def _test_to_refute(experiment: Experiment, budget: Budget, planned: Sequence[int]) -> Judgement:
    needed = -math.log(budget.next_level / len(planned))
    return sequential_test(experiment, budget, planned, lambda found: sizes.is_hopeless(found.sample, planned, needed))


def _if_it_persists(coarse: Sample, fine: Judgement, budget: Budget) -> Judgement:
    """A violation is the algorithm's own if it keeps both its rate and its depth as η falls."""
    before, after = coarse.experiment, fine.sample.experiment
    depth = before.depth(coarse, after)
    kept = after.depth(fine.sample, after) / depth if depth > 0 else 1.0
    if kept >= thresholds.PERSISTS:
        how = f"It persists on fresh {after.unit} as η falls from {before.eta:g} to {after.eta:g}"
        return replace(fine, reason=f"{how}; exact ones would take too long.")
    if kept > thresholds.FADES and sizes.affords_finer(fine.sample, budget):
        return confirm(fine.sample, budget)
    return _unconfirmed(coarse, has_faded=kept <= thresholds.FADES)


def _unconfirmed(candidate: Sample, has_faded: bool) -> Judgement:
    experiment = candidate.experiment
    caveat = experiment.caveat or "A larger effort buys more fresh ones."
    reason = f"These {experiment.unit} violate it, but that is not confirmed. {caveat}"
    return unconfirmed(reason, candidate, has_faded)


def _has_faded(fresh: Sample) -> bool:
    is_decided = fresh.is_of_a_mean or fresh.undecided <= fresh.experiment.allowed_failure * fresh.size / 2
    return is_decided and evidence.strength(fresh) == 0


def _can_show_nothing(sample: Sample) -> bool:
    if sample.failures or evidence.strength(sample) > 0:
        return False
    return sample.undecided == sample.size or not any(trial.non_vacuous for trial in sample.trials)


def _is_clean_start(sample: Sample) -> bool:
    is_clean = sample.failures + sample.undecided == 0 and sample.could_have_failed
    return is_clean and sample.size >= sizes.INTERIM


def _more_could_tell(judgement: Judgement) -> bool:
    sample = judgement.sample
    if judgement.verdict != "inconclusive":
        return False
    if not sample.is_of_a_mean:
        return sample.undecided < sample.experiment.allowed_failure * sample.size
    low, high = evidence.declared_range(sample)
    return high < math.inf or (low > -math.inf and evidence.strength(sample) > 0)
