"""Shows that time and memory follow a model's possible transitions, not the square of its states or stages.

    python benchmarks/sparse_scaling.py [load] [run] [check]

Each job is measured on a sparse stationary model, then with ten times its states, then with ten times its stages. Both
have ten times the transitions (h, s, a, s'), so a ratio near 10 is linear and one near 100 is quadratic. Time is the
least CPU time over a few rounds, warm; memory is the peak that tracemalloc sees.
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.io import savemat
from scipy.sparse import csr_array

import rfcheck
from rfcheck import MDP
from rfcheck.mdp.families import garnet

Jobs = dict[str, Callable[[], object]]


def loading(mdp: MDP, folder: Path) -> Jobs:
    """Load and plan one model, from each form in which a user might hold it."""
    S, A, H, R, file = mdp.S, mdp.A, mdp.H, mdp.required_rewards()[0], folder / f"{mdp.S}-{mdp.H}"
    matrix = csr_array((mdp.lists.probabilities, mdp.lists.states, mdp.lists.offsets), shape=(S * A, S))
    entries = list(zip(*np.divmod(matrix.tocoo().row, A), matrix.indices, matrix.data, strict=True))
    table: list = [[[] for _ in range(A)] for _ in range(S)]
    for s, a, following, p in entries:
        table[s][a].append((p, int(following), R[s, a], False))
    env = SimpleNamespace(P=table, observation_space=SimpleNamespace(n=S), action_space=SimpleNamespace(n=A))
    rows = "".join(f"{s},{a},{following},{p},{R[s, a]}\n" for s, a, following, p in entries)
    file.with_suffix(".csv").write_text("state,action,next_state,probability,reward\n" + rows)
    savemat(file.with_suffix(".mat"), {"P": np.fromiter((matrix[a::A] for a in range(A)), object), "R": R})
    mdp.save(file.with_suffix(".json"))
    mdp.save(file.with_suffix(".npz"))
    return {
        "plan alone": lambda: rfcheck.plan(mdp),
        "gymnasium table": lambda: rfcheck.plan(MDP.from_gymnasium(env, H, start=0)),
        "scipy-sparse": lambda: rfcheck.plan(MDP.from_arrays(matrix, R, H, "sas")),
    } | {
        suffix: lambda suffix=suffix: rfcheck.plan(MDP.load(file.with_suffix(suffix), H))
        for suffix in (".csv", ".mat", ".json", ".npz")
    }


def running(mdp: MDP, folder: Path) -> Jobs:
    """The same number of episodes on each model."""

    def job(algorithm: str, episodes: float, engine: str) -> Callable[[], object]:
        return lambda: rfcheck.run(
            algorithm, mdp, episodes=episodes, runs=2, engine=engine, workers=1, **more[algorithm]
        )

    more: dict = {"ucbvi": {}, "q-ucb-h": {}, "rf-express": {"epsilon": 0.1}}
    return {
        "ucbvi, exact": job("ucbvi", 500, "exact"),
        "rf-express, exact": job("rf-express", 500, "exact"),
        "q-ucb-h, exact": job("q-ucb-h", 500, "exact"),
        "ucbvi, batched": job("ucbvi", 1e4, "batched"),
        "rf-express, batched": job("rf-express", 1e4, "batched"),
    }


def checking(mdp: MDP, folder: Path) -> Jobs:
    """A check of this model alone, which chooses its own runs and episodes. A tenth of the effort keeps it short."""
    options: dict = {"search": False, "effort": 0.1, "workers": 1, "out": folder}
    return {
        algorithm: lambda algorithm=algorithm: rfcheck.check(algorithm, mdps=[mdp], **options)
        for algorithm in ("ucbvi", "rf-express")
    }


# The jobs, the usual (S, A, H), and the rounds. Taxi and FrozenLake have these sizes.
PARTS = {"load": (loading, (500, 6, 30), 5), "run": (running, (16, 4, 20), 2), "check": (checking, (16, 4, 20), 1)}


def seconds(job: Callable[[], object]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(part: str, folder: Path) -> None:
    make, (S, A, H), rounds = PARTS[part]
    models = [garnet(*size, branching=2, stationary=True) for size in ((S, A, H), (10 * S, A, H), (S, A, 10 * H))]
    jobs = [make(mdp, folder) for mdp in models]
    print(f"\n{f'{part} at {(S, A, H)}':22}{'time':>11}{'10·S':>8}{'10·H':>8}{'memory':>12}{'10·S':>8}{'10·H':>8}")
    for name, usual in jobs[0].items():
        usual()  # compiles
        times = np.min([[seconds(sized[name]) for sized in jobs] for _ in range(rounds)], axis=0)
        peaks = np.array([peak_bytes(sized[name]) for sized in jobs])
        time_ratios, memory_ratios = ("".join(f"{x:7.1f}×" for x in row[1:] / row[0]) for row in (times, peaks))
        print(f"{name:22}{times[0] * 1e3:8.1f} ms{time_ratios}{peaks[0] / 1e6:9.2f} MB{memory_ratios}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or PARTS:
            measure(chosen, Path(scratch))
