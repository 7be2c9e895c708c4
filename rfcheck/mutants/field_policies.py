"""Variants of the algorithms that see rewards: best policy, planning and regret."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from rfcheck.algorithms import bpi_ucbvi, bpi_ucrl, psrl, q_learning, ucbvi_ch
from rfcheck.algorithms.agent import Agent
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.bpi_ucbvi import BPIUCBVI
from rfcheck.algorithms.bpi_ucrl import BPIUCRL
from rfcheck.algorithms.mdp_gape import MDPGapE
from rfcheck.algorithms.planner import Planner
from rfcheck.algorithms.q_ucb_h import QUCBH
from rfcheck.algorithms.ucbmq import UCBMQ
from rfcheck.algorithms.ucbvi_bf import UCBVIBF
from rfcheck.algorithms.ucbvi_ch import UCBVICH
from rfcheck.mutants.mutant import Mutant

_BRACKET, _OPTIMISM = ("q-bracket",), ("optimism",)


def _on_seen_states(algorithm: Algorithm, name: str, **more: Any) -> Algorithm:
    """Once a pair has shown one successor, it is taken to hide no other."""
    claims = [replace(guarantee, applies=None) for guarantee in algorithm.guarantees if guarantee.id != "stopping-time"]
    return replace(algorithm, name=name, guarantees=tuple(claims), **more)


_SEEN_STATES_ONLY = Planner(partial(bpi_ucrl.plan, branching=1), outputs=bpi_ucrl.OUTPUTS, randomised=False, scale=1)


def _variance_only(c: Any) -> float:
    return 3 * math.sqrt(c.variance * bpi_ucbvi.beta_star(c) / c.n)


def _bernstein_without_root(c: Any) -> float:
    return (4 * c.variance + 7 * c.H / 3) * ucbvi_ch.long_log(c) / c.n


def _none_at_the_first_stage(c: Any) -> float:
    return 2 * c.H * ucbvi_ch.long_log(c) / math.sqrt(c.n) if c.h > 0 else 0.0


class _SuccessesUncounted(psrl.Posterior):
    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.moves[h, s, a, next_state] += 1
        self.pay[1, h, s, a] += 1 - reward


MUTANTS = (
    Mutant(
        Agent(
            partial(_SuccessesUncounted, stationary=False, known_rewards=False),
            randomised=True,
            guarantees=psrl.claims(False, False),
            name="psrl-successes-uncounted",
        ),
        "agent",
        "Only failures enter a reward's posterior, so every drawn reward tends to 0, and the drawn value with them.",
        breaks=("posterior-optimism",),
    ),
    Mutant(
        UCBMQ(constants={"root": 0.0, "linear": 0.01}, name="ucbmq-without-root"),
        "rules",
        "What is left of the bonus falls as 1/n, and the estimate's error only as 1/√n.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        BPIUCBVI(bonus=_variance_only, name="bpi-variance-only"),
        "rules",
        "After one sample the empirical variance is 0, so the bracket closes on whichever side of a fork came first.",
        breaks=_BRACKET,
    ),
    Mutant(
        BPIUCBVI(gap_bonus=_variance_only, name="bpi-certificate-variance-only"),
        "rules",
        "One pass along a path gives it variance 0 and a certificate of 0, though other actions were never tried.",
        breaks=("certificate", "pac"),
    ),
    Mutant(
        _on_seen_states(BPIUCRL(), "kl-ball-on-seen-states", start=_SEEN_STATES_ONLY.start),
        "record",
        "A ball on the states seen so far is one point after one sample, and excludes the other side of a fork.",
        breaks=_BRACKET,
    ),
    Mutant(
        MDPGapE(reward_beta=lambda B, c: 0.0, name="gape-trusts-rewards"),
        "rules",
        "A threshold of 0 is for known rewards. One Bernoulli draw puts both ends at 0 or at 1.",
        breaks=_BRACKET,
    ),
    Mutant(
        _on_seen_states(MDPGapE(branching=1), "gape-without-unseen-successor"),
        "record",
        "With no room for a successor not yet seen, a fork's first sample is taken for all that it can do.",
        breaks=_BRACKET,
    ),
    Mutant(
        replace(UCBVICH(name="ch-on-any-model", guarantees=[]), stationary_only=False),
        "record",
        "Where a pair moves differently at two stages, the pooled estimate converges to neither kernel.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        UCBVICH(_none_at_the_first_stage, refined=True, name="ch-no-bonus-at-wrong-end"),
        "rules",
        "Only the last stage needs no bonus. At the first, an unvisited pair is then taken to have no future.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        UCBVIBF(
            lambda c: math.sqrt(8 * ucbvi_ch.short_log(c) * c.variance / c.n), lambda c: 0.0, name="bf-variance-only"
        ),
        "rules",
        "After one sample the empirical variance is 0, and the running minimum never gives back what that loses.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        UCBVIBF(_bernstein_without_root, refined=True, name="bf-without-root"),
        "rules",
        "Without its root the variance term falls as 1/n, as the others do, and the estimate's error only as 1/√n.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        QUCBH(step_size=lambda c: 1 - q_learning.step_size(c), name="ucb-h-weights-swapped"),
        "rules",
        "The step size tends to 1, so Q follows the last sample, whose noise does not shrink while the bonus does.",
        breaks=_OPTIMISM,
    ),
    Mutant(
        UCBVICH(lambda c: ucbvi_ch.bonus(c) / math.sqrt(ucbvi_ch.short_log(c)), name="ch-log-under-root"),
        "rules",
        "Hoeffding's inequality needs only H·√(L/(2n)), so L may as well stand under the root.",
        keeps=_OPTIMISM,
    ),
    Mutant(
        QUCBH(step_size=lambda c: 1 / c.n, name="ucb-h-plain-average"),
        "rules",
        "Equal weights have squares that sum to 1/n, below the 2H/n that the bonus allows for.",
        keeps=_OPTIMISM,
    ),
)
