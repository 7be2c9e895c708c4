"""The baseline: uniformly random actions, stopped by RF-Express's certificate, which holds for any sampling rule."""

from dataclasses import replace
from typing import Any

from rfcheck.algorithms import rf_express
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, variant_name
from rfcheck.algorithms.state import RANDOMISED, Data, Outputs
from rfcheck.jit import kernel


def Uniform(*, name: str | None = None, scale: float = 1.0, guarantees: Guarantees = (), **parts: Any) -> Algorithm:
    """Uniform exploration. It takes the parts of `RFExpress`, and claims no bound on its stopping time."""
    certified = rf_express.RFExpress(**parts, scale=scale, guarantees=guarantees)
    return replace(
        certified,
        name=variant_name("uniform", name, scale, *parts.values()),
        replan=_replan,
        description="Uniformly random actions, stopped by RF-Express's error bound",
    )


@kernel
def _replan(own: rf_express.State, data: Data, out: Outputs) -> None:
    rf_express.replan(own, data, out)
    for h in range(data.H):
        for s in range(data.S):
            out.policy[h, s] = RANDOMISED
            for a in range(data.A):
                out.mixture[h, s, a] = 1 / data.A


BUILT_IN = (Uniform(),)
