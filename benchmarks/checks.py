"""Times whole commands, here and in another checkout, in one run. Run it on a quiet machine.

python benchmarks/checks.py --against /path/to/other/.venv/bin/python [--only first-verdict] [--large]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

VARIANTS = """import math
import rfcheck

def right(c):
    return c.H * math.sqrt(math.log(2 * c.S * c.A * c.H * c.K / c.delta) / c.n)

def wrong(c):
    return c.H * math.log(c.S * c.A * c.H * c.K / c.delta) / c.n

correct, mistaken = rfcheck.UCBVI(bonus=right), rfcheck.UCBVI(bonus=wrong)
"""
PLANNER = Path(__file__).parents[1] / "examples" / "planner.py"
CHECK = "rfcheck check --json"


class Job(NamedTuple):
    """Each is what follows `python -m`."""

    command: str
    warm_up: str  # it compiles what the command needs, and writes the bytecode
    is_cold: bool = False  # the command starts from an empty cache of its own


def check(target: str, is_cold: bool = False, warm_up: str = "") -> Job:
    return Job(f"{CHECK} {target}", f"{CHECK} {target} {warm_up}", is_cold)


JOBS = {
    "first-verdict": check("variants.py:correct", True, "--effort 0.01"),
    "first-refutation": check("variants.py:mistaken", True, "--effort 0.01"),
    "bonus": check("variants.py:correct"),
    "rf-express": check("rf-express"),
    "planner": check("planner.py:hoeffding"),
    "properties": Job(*["pytest -q -p no:cacheprovider {checkout}/properties"] * 2),
    "report": Job("rfcheck report --out {report}", "rfcheck report --out {report}-short --effort 0.05"),
}
LARGE = {
    f"{algorithm}-{name}": check(f"{algorithm} --mdp gym:{model} --horizon {H}", warm_up="--effort 0.001 --horizon 3")
    for name, model, H in (("frozenlake", "FrozenLake-v1", 20), ("taxi", "Taxi-v4", 30))
    for algorithm in ("ucbvi", "rf-express")
}


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # without those of worker processes that outlive the command
    verdict: str


def time_command(python: str, words: str, folder: Path, cache: Path) -> Timing:
    """From the start of its process to the end."""
    environment = {**os.environ, "RFCHECK_CACHE": str(cache), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    package = subprocess.check_output([python, "-c", "import rfcheck; print(rfcheck.__file__)"], cwd=folder, text=True)
    names = {"checkout": Path(package.strip()).parents[1], "report": f"report-{cache.name}"}
    command = [python, "-m", *(word.format(**names) for word in words.split())]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    is_check = words.startswith(CHECK)
    if not done.stdout if is_check else done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return Timing(seconds, sum(after[:2]) - sum(before[:2]), json.loads(done.stdout)["verdict"] if is_check else "")


def measure(python: str, job: Job, folder: Path, cache: Path) -> Timing:
    time_command(python, job.warm_up, folder, cache)
    return time_command(python, job.command, folder, Path(tempfile.mkdtemp(dir=folder)) if job.is_cold else cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="PYTHON", help="the interpreter of another checkout")
    parser.add_argument("--only", action="append", choices=[*JOBS, *LARGE], help="repeat for more")
    parser.add_argument("--large", action="store_true", help="also FrozenLake and Taxi, which take many minutes")
    options = parser.parse_args()
    pythons = [sys.executable, *([os.path.abspath(options.against)] if options.against else [])]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "variants.py").write_text(VARIANTS)
        (folder / "planner.py").write_bytes(PLANNER.read_bytes())
        for name in options.only or [*JOBS, *(LARGE if options.large else ())]:
            job = (JOBS | LARGE)[name]
            timings = [measure(python, job, folder, folder / f"cache{i}") for i, python in enumerate(pythons)]
            cells = [f"{t.seconds:6.1f} s, {t.cpu_seconds:6.1f} CPU s, {t.verdict:13}" for t in timings]
            ratio = f"{timings[1].seconds / timings[0].seconds:.1f} times as fast" if options.against else ""
            print(f"{name:22}{' against '.join(cells)}{ratio}", flush=True)


if __name__ == "__main__":
    main()
