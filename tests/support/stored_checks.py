"""Seeded checks over each way in, quantifier and verdict. Run this file to store their outcomes afresh.

Verdicts are stored, and no sampled figure, since NumPy's streams differ between its versions.
"""

import json
import math
from pathlib import Path

import numpy as np

import rfcheck
from rfcheck import Guarantee, lemma
from rfcheck.lemmas import Count, kl, l1, variance

STORE = Path(__file__).parents[1] / "data" / "outcomes.json"
EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = "random:S=2,A=2,H=2,seed=0"
COIN = rfcheck.MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.0], [1.0]], name="coin")


def plan(counts, c):
    n, V, policy = np.maximum(counts.sum(axis=3), 1), np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), np.int64)
    bonus = c.kappa * c.H * np.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / n)
    for h in range(c.H - 1, -1, -1):
        Q = np.minimum(c.rewards[h] + bonus[h] + counts[h] @ V[h + 1] / n[h], c.H)
        policy[h], V[h] = Q.argmax(axis=1), Q.max(axis=1)
    return policy, V[:-1]


def uniform_prior(rng):
    return rfcheck.MDP(rng.dirichlet(np.ones(2), (2, 2, 2)), rng.random((2, 2, 2)))


def root_k(constant, **terms):
    return Guarantee("regret", lambda c: constant * c.K**0.5, **terms)


def visits(run):
    return run.counts[0].sum(), 1.0 * run.episodes


def mean_regret(run):
    return run.regret, 20 * math.sqrt(run.K), 1.0 * run.K * run.H


def pinsker(p, q):
    return l1(p, q), math.sqrt(2 * kl(p, q))


def hoeffding(p_hat, p, f, n, delta):
    return abs((p_hat - p) @ f), math.sqrt(math.log(2 / delta) / (2 * n))


def unbiased(p_hat, p, f, n):
    return (n - 1) / n * variance(p, f), variance(p_hat, f)


def by_l2(p, q):
    return l1(p, q), 3000 * math.sqrt(((p - q) ** 2).sum())


def on(target, claims=None, mdps=MODEL, **options):
    return {"algorithm": target, "claims": claims, "mdps": mdps, "search": False, "effort": 0.02, **options}


def alone(target, **options):
    return {"algorithm": target, "effort": 0.1, **options}


def checks():
    """The arguments of `rfcheck.check`, by name."""
    planner = rfcheck.Planner(plan, constants={"kappa": 1.0})
    agent, no_bonus = f"{EXAMPLES / 'agent.py'}:q_learning", rfcheck.UCBVI(scale=0)
    tau = Guarantee("stopping-time", lambda c: 1e5)
    h_squared = Guarantee("stopping-time", lambda c: c.H**2 * c.S**2 * c.A / c.epsilon**2, open_constant=True)
    return {
        "rules on the panel": alone("ucbvi", search=False),
        "rules searched": alone("ucbvi", claims=["optimism"]),
        "rules refuted on the panel": alone(no_bonus, claims=["optimism"]),
        "rules refuted by the search": alone(rfcheck.UCBVI(scale=0.2), claims=["optimism"], effort=0.3),
        "rules with a running minimum": alone("ucbvi-ch", claims=["optimism"], quick=True),
        "rules that refresh at doublings": on("mvp", ["optimism"], "garnet:S=4,A=3,H=3,noisy=true"),
        "two-sided rules": on("euler", ["optimism", "pessimism"]),
        "reward-free rules": on("rf-express"),
        "reward-free rules refuted": on(rfcheck.RFExpress(scale=1e-8), mdps="random:S=3,A=2,H=3,seed=0"),
        "a certificate": on("bpi-ucbvi", ["certificate", "pac"]),
        "runs too short to say anything": on("ucbvi", episodes=5),
        "runs that never stop": on("bpi-ucbvi", ["pac"], episodes=1000),
        "hypotheses that are not met": on("rf-express", ["stopping-time"], epsilon=2.0),
        "too small a δ to show": on("q-ucb-h", ["optimism"], delta=1e-9, effort=0.01),
        "a planner": on(planner),
        "a planner refuted": on(planner.with_constants(kappa=0.0)),
        "a class": on(agent, ["optimism"]),
        "a randomised class under its prior": on("psrl", episodes=1000),
        "at each episode": on(no_bonus, [Guarantee("optimism", failure=0.8, episodes="each")], COIN, episodes=1000),
        "at each episode, refuted": on(no_bonus, [Guarantee("optimism", episodes="each")], COIN, episodes=1000),
        "regret with high probability": on("ucbvi", [root_k(100)]),
        "regret with high probability, refuted": on("ucbvi", [root_k(0.01)]),
        "mean regret under a prior": on("ucbvi", [root_k(20, in_expectation=True, prior=uniform_prior)], effort=0.2),
        "mean regret, refuted": on("ucbvi", [root_k(0.01, in_expectation=True)]),
        "a stopping time refuted": on("rf-express", [tau], epsilon=1.0, effort=0.2),
        "an open constant": on("ucbvi", [root_k(1, open_constant=True)]),
        "an open constant that grows": alone("rf-express", claims=[h_squared]),
        "a lemma about every run": on(lemma(visits, algorithm="ucbvi", failure=0)),
        "a lemma about every run, refuted": on(lemma(visits, algorithm="ucbvi", failure=0).scaled(0.9)),
        "a lemma about a run's mean": on(lemma(mean_regret, algorithm="ucbvi", in_expectation=True), episodes=10**4),
        "a deterministic lemma": alone(lemma(pinsker)),
        "a deterministic lemma, refuted": alone(lemma(pinsker).scaled(0.9)),
        "a lemma whose ratio grows": alone(lemma(by_l2), effort=1),
        "a lemma that says nothing": alone(lemma(lambda p: None, id="nothing")),
        "a lemma about draws": alone(lemma(hoeffding)),
        "a lemma about draws, refuted": alone(lemma(hoeffding).scaled(0.6)),
        "a lemma for all n, refuted": alone(lemma(hoeffding, for_all="n", over={"n": Count(1, 400)}), effort=1),
        "an identity in expectation": alone(lemma(unbiased, in_expectation=True, relation="==")),
        "a mean refuted": alone(lemma(unbiased, in_expectation=True).scaled(0.9)),
        "a symbolic lemma": alone(lemma(lambda x, y: (2 * x * y, x**2 + y**2), id="squares", symbolic=True)),
        "a symbolic lemma, refuted": alone(lemma(lambda x, y: (3 * x * y, x**2 + y**2), id="squares", symbolic=True)),
    }


def outcome_of(arguments):
    return rfcheck.check(**arguments, seed=0)


def verdicts_of(outcome):
    return {"verdict": outcome.verdict, "claims": outcome.claims}


if __name__ == "__main__":
    found = {name: verdicts_of(outcome_of(arguments)) for name, arguments in checks().items()}
    STORE.write_text(json.dumps(found, indent=1, ensure_ascii=False) + "\n")
