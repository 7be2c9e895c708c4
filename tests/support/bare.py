"""An algorithm that writes straight into the engine's outputs, to test the engine and the claims with no adapter."""

import rfcheck
from rfcheck.algorithms.learner import Routines
from rfcheck.native.calls import Routine


class BareLearner:
    runs_in_python, whole_state, shadows = True, None, ()

    def __init__(self, replan, data):
        self.replan, self.data, self.tables = replan, data, {}

    def outputs(self):
        return {}

    def routines(self, out):
        return Routines(None, Routine(self.replan, self.data, out), None)

    def running_functions(self):
        return ()

    def explain(self, error):
        return error


def bare_algorithm(replan, **fields):
    """`replan(data, out)` is all that it does."""
    return rfcheck.Algorithm(name="bare", start=lambda data: BareLearner(replan, data), code=replan, **fields)
