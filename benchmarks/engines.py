"""The engines' speed, as ratios within one run. Run it on a quiet machine; `speed.py` runs it with the others."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np

import rfcheck
from rfcheck.engine.sampling import binomial
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.native.streams import uniform
from rfcheck.seeds import stream

FIVE = "random:S=5,A=2,H=5,seed=0"


def seconds(work, repeats=3):
    """The least time of a few, after one that warms the kernels."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def exact_rates(python, script, *arguments):
    """By name, the episodes a second that a script prints when this interpreter runs it."""
    command = [python, "-P", Path(__file__).with_name(script), *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])


def exact_engine(baseline, rlberry):
    for sizes, episodes in ((5, 2, 5), 200_000), ((10, 4, 10), 50_000):
        ours = exact_rates(sys.executable, "exact_rates.py", *sizes, episodes)
        earlier = exact_rates(baseline, "exact_rates.py", *sizes, episodes) if baseline else {}
        peer = exact_rates(rlberry, "rlberry_rate.py", *sizes, 2000) if rlberry else None
        for name, rate in ours.items():
            ratios = [f"{rate / earlier[name]:.2f} times the baseline"] if name in earlier else []
            ratios += [f"{rate / peer:,.0f} times rlberry"] if peer else []
            print(f"{sizes}, {name}: {rate:.3g} episodes/s", *ratios, sep=", ")


def batched_against_exact():
    def run(algorithm="rf-express", **options):
        return rfcheck.run(algorithm, FIVE, workers=1, **options)

    exact = 2e6 / seconds(lambda: run(episodes=2_000_000, engine="exact"))
    tau, batched = run(runs=8).episodes.mean(), seconds(run, 5)
    fine = run(runs=2, eta=0.0003).episodes.mean()
    print(f"Batched RF-Express to its stop: {batched:.3f} s, {tau / exact / batched:,.0f} times sooner than exact")
    print(f"  τ = {tau:.4g}, {100 * (tau / fine - 1):.2f}% above that at η = 0.0003")
    for algorithm in ("rf-express", "ucbvi"):
        short, long = (seconds(lambda K=K, a=algorithm: run(a, episodes=K, epsilon=1e-9)) for K in (10**9, 10**12))
        print(f"  {algorithm}: 1e12 episodes take {long / short:.2f} times as long as 1e9")


def two_cores():
    jobs = {
        "batched": lambda workers: rfcheck.run("rf-express", FIVE, runs=32, workers=workers),
        "exact": lambda workers: rfcheck.run("ucbvi", FIVE, 500_000, runs=64, engine="exact", workers=workers),
    }
    for label, job in jobs.items():
        one, two = (seconds(lambda job=job, workers=workers: job(workers), 2) for workers in (1, 2))
        print(f"Two cores against one, {label}: {one / two:.2f}")


@numba.njit
def sum_of_uniforms(random, count):
    total = 0.0
    for _ in range(count):
        total += uniform(random)
    return total


@numba.njit
def sum_of_binomials(random, count):
    total = 0.0
    for _ in range(count):
        total += binomial(random, 1e7, 0.3)
    return total


def distance_from_the_limits():
    """Against the time of just the draws and the multiply-adds that the work needs, each in a loop of its own."""
    uniform_time = seconds(lambda: sum_of_uniforms(stream(0), 10**7)) / 1e7
    binomial_time = seconds(lambda: sum_of_binomials(stream(0), 10**6)) / 1e6
    left = np.ones(2000)
    product_time = seconds(lambda: repeated_dot(left, left.copy(), 50_000)) / 1e8
    S, A, H = 5, 2, 5
    products = (1 + (H - 2) * S) * A * S  # the last stage needs none, and the first has one state
    floor = H * uniform_time + products * product_time
    taken = seconds(lambda: rfcheck.run("ucbvi", FIVE, 500_000, runs=16, engine="exact", workers=1)) / 8e6
    print(f"Exact engine: {taken / floor:.1f} times its floor of {1e9 * floor:.0f} ns an episode")
    job = rfcheck.RFExpress(), rfcheck.resolve(FIVE), Settings("batched", 0.1, epsilon=0.1, eta=0.01)
    simulation, draws, batches = Simulation(*job), 0, 0
    while not simulation.ended:
        size = simulation.run.batch
        simulation.advance(simulation.data.episodes + 1)
        draws, batches = draws + simulation.data.step_count * (S - 1) * (size > 1), batches + 1
    floor = draws * binomial_time + batches * products * product_time
    taken = seconds(lambda: Simulation(*job).advance())
    print(f"Batched engine: {taken / floor:.1f} times its floor of {1e3 * floor:.0f} ms a run")


@numba.njit(fastmath=True)
def repeated_dot(x, y, count):
    total = 0.0
    for repeat in range(count):
        x[0] = repeat  # so that the compiler cannot do it just once
        for i in range(len(x)):
            total += x[i] * y[i]
    return total


def help_time():
    command = [Path(sys.executable).with_name("rfcheck"), "--help"]
    print(f"rfcheck --help: {seconds(lambda: subprocess.run(command, capture_output=True, check=True)):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rlberry", metavar="PYTHON", help="an interpreter that has rlberry-scool 0.7.3")
    parser.add_argument("--baseline", metavar="PYTHON", help="an interpreter that has another release of rfcheck")
    exact_engine(**vars(parser.parse_args()))
    for benchmark in (batched_against_exact, two_cores, distance_from_the_limits, help_time):
        benchmark()


if __name__ == "__main__":
    main()
