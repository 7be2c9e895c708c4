"""Measures the oracles on one core: their reach, how good their searches are, and the widths of open brackets.

    python benchmarks/oracles.py [reach] [search] [widths] [calls] [compile]

Times are CPU time, warm. A model has Dirichlet rows, and p̂ is the frequencies of n draws from each row.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # before NumPy loads

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice, product
from typing import Any

import numba
import numpy as np

import rfcheck
from rfcheck import worst_planning_gap, worst_value_error
from rfcheck.mdp.successors import from_dense
from rfcheck.oracles.searches import search_error_alone, search_gap_alone
from rfcheck.oracles.value_error.error_kernels import decide_value_error

Size = tuple[int, int, int]
SAMPLES = (10, 1000, 10**10)


def instance(size: Size, seed: int, samples: int, alpha: float = 1.0) -> tuple[rfcheck.MDP, np.ndarray]:
    S, A, H = size
    rng = np.random.default_rng([*size, seed])
    p = rng.dirichlet(np.full(S, alpha), (H, S, A))
    return rfcheck.MDP(p), rng.multinomial(samples, p) / samples


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


@numba.njit
def plain_enumeration(p: np.ndarray, p_hat: np.ndarray) -> float:
    """Σ_h TV(d̂_h, d_h) for every policy from state 0, with prefixes sharing their work and nothing pruned."""
    H, S, A, _ = p.shape
    d, d_hat, gained, rule = np.zeros((H, S)), np.zeros((H, S)), np.zeros(H), np.zeros(H, np.int64)
    d[0, 0] = d_hat[0, 0] = 1.0
    best, h = 0.0, 0
    while h >= 0:
        if rule[h] == (A if h == 0 else A**S):
            rule[h], h = 0, h - 1
            continue
        digits, total = rule[h], gained[h]
        rule[h] += 1
        for t in range(S):
            d[h + 1, t] = d_hat[h + 1, t] = 0.0
        for s in range(S):
            digits, a = divmod(digits, A)
            for t in range(S):
                d[h + 1, t] += d[h, s] * p[h, s, a, t]
                d_hat[h + 1, t] += d_hat[h, s] * p_hat[h, s, a, t]
        for t in range(S):
            total += max(d_hat[h + 1, t] - d[h + 1, t], 0.0)
        best = max(best, total)
        if h < H - 2:
            h += 1
            gained[h] = total
    return best


def reach() -> None:
    """Time to an exact answer at the default effort, on 30 models of each size."""
    plain_enumeration(*instance((2, 2, 3), 0, 10)[1:] * 2)
    rows = [(worst_value_error, size) for size in ((5, 2, 5), (6, 2, 6), (4, 3, 6))]
    for oracle, size in rows + [(worst_planning_gap, size) for size in ((3, 2, 3), (4, 2, 4))]:
        models = [instance(size, seed, SAMPLES[seed % 3]) for seed in range(30)]
        answers, times = zip(*(timed(oracle, *model) for model in models), strict=True)
        line = f"{oracle.__name__} {size}: exact {sum(answer.exact for answer in answers)}/30, "
        line += f"median {np.median(times):.4f} s, longest {max(times):.4f} s"
        if oracle is worst_value_error:
            plain, seconds = timed(plain_enumeration, np.array(models[0][0].transitions), models[0][1])
            line += f"; plain enumeration {seconds / np.median(times):.0f} times the median ({seconds:.2f} s)"
            line += f", and differs by {abs(plain - answers[0].lower):.0e}"
        print(line)


def search() -> None:
    """The searches alone at effort 0.1, and the brackets at small efforts, on 500 models with known answers."""
    value_sizes = ((3, 2, 3), (4, 2, 5), (5, 2, 5), (3, 3, 5), (3, 2, 8))
    gap_sizes = ((3, 2, 3), (2, 2, 6), (3, 3, 3), (3, 2, 4), (4, 2, 4))
    for oracle, alone, sizes in (
        (worst_value_error, search_error_alone, value_sizes),
        (worst_planning_gap, search_gap_alone, gap_sizes),
    ):
        shares, excluded = [], 0
        for seed, (size, samples, alpha) in enumerate(islice(cycle(product(sizes, SAMPLES, (1.0, 0.3))), 500)):
            mdp, p_hat = instance(size, seed, samples, alpha)
            known = oracle(mdp, p_hat, effort=10, seed=1)
            assert known.exact, (size, seed, known)
            if oracle is worst_value_error:
                assert abs(plain_enumeration(np.array(mdp.transitions), p_hat) - known.lower) < 1e-12
            shares.append((alone(mdp, p_hat, effort=0.1) + 1e-12) / (known.lower + 1e-12))
            for found in (oracle(mdp, p_hat, effort=effort) for effort in (0, 0.001, 0.01)):
                excluded += found.lower > known.upper + 1e-12 or found.upper < known.lower - 1e-12
        exact, close = np.mean(np.array(shares) > 1 - 1e-6), np.mean(np.array(shares) >= 0.95)
        print(f"{alone.__name__}: exact in {exact:.1%}, at least 95% of it in {close:.1%}, worst {min(shares):.1%}")
        print(f"  brackets that exclude the answer: {excluded} of 1500")


def widths() -> None:
    """Brackets that stay open, at the default effort."""
    models = {f"{size}, n={n:g}": instance(size, 0, n) for size in ((8, 2, 8), (50, 4, 20)) for n in (100, 10**6)}
    for H in (8, 20):
        lake = rfcheck.MDP.from_gymnasium("FrozenLake-v1", horizon=H)
        models[f"FrozenLake H={H}, n=1e12"] = (
            lake,
            np.random.default_rng(0).multinomial(10**12, lake.transitions) / 1e12,
        )
    for (name, model), oracle in product(models.items(), (worst_value_error, worst_planning_gap)):
        found, seconds = timed(oracle, *model)
        ends = f"[{found.lower:.3g}, {found.upper:.3g}], ratio {found.upper / found.lower:.1f}"
        print(f"{name} {oracle.__name__}: {ends}, {seconds:.2f} s")


def calls() -> None:
    """The mean cost of a call at small efforts, on 100 models."""
    for size in ((3, 2, 3), (5, 2, 5)):
        models = [instance(size, seed, SAMPLES[seed % 3]) for seed in range(100)]
        for oracle, effort in product((worst_value_error, worst_planning_gap), (0, 0.01)):
            found, times = zip(*(timed(oracle, *model, effort=effort) for model in models), strict=True)
            exact, ratio = sum(one.exact for one in found), np.median([one.upper / one.lower for one in found])
            print(f"{size} {oracle.__name__} effort={effort}: {np.mean(times) * 1e3:.2f} ms, {exact=}, {ratio=:.2f}")
    times = []
    for mdp, p_hat in (instance((3, 2, 3), seed, 1000) for seed in range(100)):
        error, policy = worst_value_error(mdp, p_hat).lower, np.zeros((3, 3), np.int64)
        arguments = mdp.lists, from_dense(p_hat), 3, 0, error * (1 + 1e-6), 10**6, policy
        times.append(min(timed(decide_value_error, *arguments)[1] for _ in range(5)))
    print(f"(3, 2, 3) decide_value_error, threshold just above the answer: {np.mean(times) * 1e6:.0f} µs from Python")


def warm_up() -> None:
    mdp, p_hat = instance((3, 2, 4), 0, 10)
    worst_value_error(mdp, p_hat)
    worst_planning_gap(mdp, p_hat)


def compile_time() -> None:
    """Both oracles' first calls, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, __file__, "first"], env={**os.environ, "RFCHECK_CACHE": folder}, check=True)


PARTS = {"reach": reach, "search": search, "widths": widths, "calls": calls, "compile": compile_time}

if __name__ == "__main__":
    _, first_calls = timed(warm_up)
    if sys.argv[1:] == ["first"]:
        print(f"first calls: {first_calls:.1f} s")
    else:
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
