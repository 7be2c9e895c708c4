"""Prints exact episodes a second on one core, as JSON. `engines.py` runs it under each release that it compares."""

import json
import math
import sys
import time
from pathlib import Path

import rfcheck

S, A, H, episodes = map(int, sys.argv[1:])
AGENT = f"{Path(rfcheck.__file__).parents[1] / 'examples' / 'agent.py'}:q_learning"


def bernstein(c):
    rate = math.log(c.S * c.A * c.H * c.K / c.delta) / c.n
    return math.sqrt(2 * c.variance * rate) + 7 * c.H * rate / 3


def rate(algorithm, runs, episodes, options=""):
    """The best of two, after a run that compiles it."""
    spec, taken = f"random:S={S},A={A},H={H},seed=0{options}", []
    for length in min(episodes, 5000), episodes, episodes:
        start = time.process_time()
        rfcheck.run(algorithm, spec, length, runs=runs, engine="exact", workers=1)
        taken.append(time.process_time() - start)
    return runs * episodes / min(taken[1:])


rates = {
    "ucbvi": rate("ucbvi", 64, episodes),
    "ucbvi, one run": rate("ucbvi", 1, episodes),
    "a bonus that reads the variance": rate(rfcheck.UCBVI(bernstein), 64, episodes // 4),
    "rf-express": rate("rf-express", 64, episodes // 2),
}
if hasattr(rfcheck, "ValueIteration"):
    rates["examples/agent.py"] = rate(AGENT, 4, episodes)
    rates |= {name: rate(name, 16, episodes // 4) for name in ("rf-ucrl", "bpi-ucbvi", "euler", "mvp", "rlsvi")}
    rates |= {name: rate(name, 16, episodes // 4, ",stationary=true") for name in ("ucbvi-ch", "ucbvi-bf")}
else:
    rates["examples/agent.py"] = rate(AGENT, 1, episodes // 20)
print(json.dumps(rates))
