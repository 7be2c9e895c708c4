"""Episodes a CPU second of the example agent and planner: 64 exact runs on one core. It runs on older releases too."""

import runpy
import sys
import time
from pathlib import Path

import rfcheck

examples = Path(rfcheck.__file__).parents[1] / "examples"
seconds = float(sys.argv[1]) if sys.argv[1:] else 1.0
for file, name in ("agent.py", "q_learning"), ("planner.py", "hoeffding"):
    algorithm = runpy.run_path(str(examples / file))[name]
    for S, A, H in (2, 1, 2), (5, 2, 5), (10, 4, 10):
        model, episodes, spent = rfcheck.resolve(f"random:S={S},A={A},H={H}"), 5, 0.0
        rfcheck.run(algorithm, model, episodes, workers=1)
        while spent < seconds:
            episodes, start = 4 * episodes, time.process_time()
            rfcheck.run(algorithm, model, episodes, runs=64, engine="exact", workers=1)
            spent = time.process_time() - start
        print(f"{file} at {(S, A, H)}: {64 * episodes / spent:.2g}", flush=True)
