"""Times the default report: `python benchmarks/report.py [--sections] [--cold]`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

SECTIONS = ("verdicts", "census", "sharpest", "waterfalls", "proofs")


def time_report(*words: str, cold: bool) -> float:
    """The seconds that the command takes on all cores, with the kernel cache as it is or empty."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"RFCHECK_CACHE": f"{folder}/cache"} if cold else {})
        started = time.perf_counter()
        command = [sys.executable, "-m", "rfcheck", "report", *words]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", action="store_true", help="also time each section alone")
    parser.add_argument("--cold", action="store_true", help="start from an empty kernel cache")
    options = parser.parse_args()
    print(f"default report: {time_report(cold=options.cold):.0f} s on {os.cpu_count()} cores")
    for section in SECTIONS if options.sections else ():
        print(f"{section}: {time_report('--only', '--section', section, cold=options.cold):.0f} s")
