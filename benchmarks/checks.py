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
COLD = {"first-verdict": "variants.py:correct", "first-refutation": "variants.py:mistaken"}
WARM = {"bonus": "variants.py:correct", "rf-express": "rf-express", "planner": "planner.py:hoeffding"}
LARGE = {
    f"{algorithm}-{name}": f"{algorithm} --mdp gym:{model} --horizon {H}"
    for name, model, H in (("frozenlake", "FrozenLake-v1", 20), ("taxi", "Taxi-v4", 30))
    for algorithm in ("ucbvi", "rf-express")
}


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # without those of worker processes that outlive the command
    verdict: str


def time_check(python: str, arguments: str, folder: Path, cache: Path) -> Timing:
    """One `rfcheck check`, from the start of its process to the end."""
    environment = {**os.environ, "RFCHECK_CACHE": str(cache), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    command = [python, "-m", "rfcheck", "check", *arguments.split(), "--json"]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return Timing(seconds, sum(after[:2]) - sum(before[:2]), json.loads(done.stdout)["verdict"])


def measure(python: str, name: str, folder: Path, cache: Path) -> Timing:
    """A cold case starts from an empty cache. The others follow a short check that compiles what they need."""
    arguments = {**COLD, **WARM, **LARGE}[name]
    time_check(python, arguments if name in WARM else f"{arguments} --effort 0.01", folder, cache)
    return time_check(python, arguments, folder, Path(tempfile.mkdtemp(dir=folder)) if name in COLD else cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="PYTHON", help="the interpreter of another checkout")
    parser.add_argument("--only", action="append", choices=[*COLD, *WARM, *LARGE], help="repeat for more")
    parser.add_argument("--large", action="store_true", help="also FrozenLake and Taxi, which take many minutes")
    options = parser.parse_args()
    pythons = [sys.executable, *([os.path.abspath(options.against)] if options.against else [])]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "variants.py").write_text(VARIANTS)
        (folder / "planner.py").write_bytes(PLANNER.read_bytes())
        for name in options.only or [*COLD, *WARM, *(LARGE if options.large else ())]:
            timings = [measure(python, name, folder, folder / f"cache{i}") for i, python in enumerate(pythons)]
            cells = [f"{t.seconds:6.1f} s, {t.cpu_seconds:6.1f} CPU s, {t.verdict:12}" for t in timings]
            ratio = f"{timings[1].seconds / timings[0].seconds:.1f} times as fast" if options.against else ""
            print(f"{name:22}{' against '.join(cells)}{ratio}", flush=True)


if __name__ == "__main__":
    main()
