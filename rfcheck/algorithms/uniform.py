"""The baseline: uniformly random actions, stopped by RF-Express's certificate, which holds for any sampling rule."""

from typing import Any

from rfcheck import Algorithm, published
from rfcheck.algorithms import rf_express


@published("uniform", "Uniformly random actions, stopped by RF-Express's error bound", rf_express.CORRECTNESS)
def Uniform(**options: Any) -> Algorithm:
    """Uniform exploration. It claims no bound on its stopping time.

    Parameters
    ----------
    beta, bonus, growth, cap, bound
        As for `RFExpress`, by keyword.
    """
    return rf_express.recursion(**options, policy="uniform")


BUILT_IN = (Uniform(),)
