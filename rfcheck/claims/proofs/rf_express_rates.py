"""The rates in Table 1 of Ménard et al. (2021), as powers of S, A, H and x = 1/ε."""

from typing import Any

from rfcheck.algorithms import rf_express
from rfcheck.claims.proofs.proof import Proof
from rfcheck.lemmas import degrees, log, on_symbols

PROOF = Proof("rf-express-rates", "The rates of reward-free exploration", rf_express.SOURCE, "rf-express")
PROOFS = (PROOF,)
rate = PROOF.step("Table 1", symbolic=True, relation="==")


def _against_theorem_1(other: Any, S: Any, A: Any, H: Any, x: Any, delta: Any) -> Any:
    theorem = on_symbols(rf_express.stopping_time_bound, S=S, A=A, H=H, delta=delta, epsilon=1 / x)
    return degrees(theorem, S, A, H, x), degrees(other, S, A, H, x)


@rate
def express_rate(S: Any, A: Any, H: Any, x: Any, delta: Any) -> Any:
    """RF-Express's theorem has the table's rate, H³SA(log(1/δ) + S)/ε²."""
    return _against_theorem_1(H**3 * S * A * x**2 * (log(1 / delta) + S), S, A, H, x, delta)


@rate
def one_h_saved(S: Any, A: Any, H: Any, x: Any, delta: Any) -> Any:
    """That is the table's rate for RF-UCRL, H⁴SA(log(1/δ) + S)/ε², divided by H."""
    return _against_theorem_1(H**4 * S * A * x**2 * (log(1 / delta) + S) / H, S, A, H, x, delta)


@rate
def above_first_floor(S: Any, A: Any, H: Any, x: Any, delta: Any) -> Any:
    """It is S times the lower bound SAH³·log(1/δ)/ε², at a fixed δ."""
    return _against_theorem_1(S * (S * A * H**3 * x**2 * log(1 / delta)), S, A, H, x, delta)


@rate
def above_second_floor(S: Any, A: Any, H: Any, x: Any, delta: Any) -> Any:
    """It is H times the lower bound S²AH²/ε²."""
    return _against_theorem_1(H * (S**2 * A * H**2 * x**2), S, A, H, x, delta)


def _against_first_phase(other: Any, S: Any, A: Any, H: Any, x: Any) -> Any:
    return degrees(S * H * (S**2 * A * H**4) * (2 * S * H**2 * x), S, A, H, x), degrees(other, S, A, H, x)


@PROOF.step("Table 1, p. 3", symbolic=True, relation="==", corrected_by="explore-rate")
def explore_rate_as_printed(S: Any, A: Any, H: Any, x: Any) -> Any:
    """RF-RL-Explore's first phase, SH runs of S²AH⁴/z episodes at z = ε/(2SH²), has the table's rate, H⁷S²A/ε."""
    return _against_first_phase(H**7 * S**2 * A * x, S, A, H, x)


@PROOF.step(source="Kaufmann et al. (2021), p. 8", symbolic=True, relation="==")
def explore_rate(S: Any, A: Any, H: Any, x: Any) -> Any:
    """RF-RL-Explore's first phase, SH runs of S²AH⁴/z episodes at z = ε/(2SH²), has the rate H⁷S⁴A/ε."""
    return _against_first_phase(H**7 * S**4 * A * x, S, A, H, x)
