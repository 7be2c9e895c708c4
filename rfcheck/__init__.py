"""Checks the theory of exploration in tabular episodic MDPs by computation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rfcheck.garbage import collecting_later

__version__ = "0.3.0"

# Names load on first use, which keeps numba and SciPy off the path of `rfcheck --help`.
_HOMES = {
    "Agent": "algorithms.agent",
    "Algorithm": "algorithms.algorithm",
    "Guarantee": "algorithms.algorithm",
    "BPIUCBVI": "algorithms.bpi_ucbvi",
    "BPIUCRL": "algorithms.bpi_ucrl",
    "Context": "algorithms.context",
    "Formula": "algorithms.context",
    "EULER": "algorithms.euler",
    "GymAgent": "algorithms.gym_agent",
    "MDPGapE": "algorithms.mdp_gape",
    "MVP": "algorithms.mvp",
    "Planner": "algorithms.planner",
    "kl_max": "algorithms.kl_ball",
    "PSRL": "algorithms.psrl",
    "SSTP": "algorithms.sstp",
    "Options": "algorithms.published",
    "published": "algorithms.published",
    "QUCBB": "algorithms.q_ucb_b",
    "QUCBH": "algorithms.q_ucb_h",
    "RFExpress": "algorithms.rf_express",
    "RFLSVI": "algorithms.rf_lsvi",
    "RFRLExplore": "algorithms.rf_rl_explore",
    "RFUCRL": "algorithms.rf_ucrl",
    "RLSVI": "algorithms.rlsvi",
    "AtPolicy": "algorithms.rules.tables",
    "Max": "algorithms.rules.tables",
    "ValueIteration": "algorithms.rules.value_iteration",
    "UCBMQ": "algorithms.ucbmq",
    "UCBVI": "algorithms.ucbvi",
    "UCBVIBF": "algorithms.ucbvi_bf",
    "UCBVICH": "algorithms.ucbvi_ch",
    "UCBZero": "algorithms.ucbzero",
    "Uniform": "algorithms.uniform",
    "check": "api",
    "replay": "api",
    "sharpest": "api",
    "check_proof": "checking.lemmas.whole_proofs",
    "check_planner": "checking.planner_check",
    "prove": "checking.prove",
    "Outcome": "checking.results",
    "Witness": "checking.witness",
    "Claim": "claims.claim",
    "Runs": "engine.runs",
    "run": "engine.runs",
    "InputError": "errors",
    "UserCodeError": "errors",
    "lemma": "lemmas.decorator",
    "MDP": "mdp.model",
    "resolve": "mdp.specs",
    "SlowCodeWarning": "native.user_code",
    "Bracket": "oracles.bracket",
    "worst_planning_gap": "oracles.planning_gap",
    "FiniteRewards": "oracles.reward_classes",
    "RewardClass": "oracles.reward_classes",
    "TotalAtMostOne": "oracles.reward_classes",
    "UnitBox": "oracles.reward_classes",
    "worst_value_error": "oracles.value_error",
    "decide_value_error": "oracles.value_error.error_kernels",
    "evaluate": "planning.values",
    "occupancies": "planning.values",
    "plan": "planning.values",
    "census": "reports",
    "compare": "reports",
    "compare_reward_searches": "reports",
    "compare_stopping_times": "reports",
    "report": "reports",
    "reproduce_double_chain": "reports",
    "reproduce_rooms": "reports",
    "waterfall": "reports",
    "parametrize_with_checks": "testing",
}

__all__ = list(_HOMES)

if TYPE_CHECKING:
    from rfcheck.algorithms.agent import Agent as Agent
    from rfcheck.algorithms.algorithm import Algorithm as Algorithm
    from rfcheck.algorithms.algorithm import Guarantee as Guarantee
    from rfcheck.algorithms.bpi_ucbvi import BPIUCBVI as BPIUCBVI
    from rfcheck.algorithms.bpi_ucrl import BPIUCRL as BPIUCRL
    from rfcheck.algorithms.context import Context as Context
    from rfcheck.algorithms.context import Formula as Formula
    from rfcheck.algorithms.euler import EULER as EULER
    from rfcheck.algorithms.gym_agent import GymAgent as GymAgent
    from rfcheck.algorithms.kl_ball import kl_max as kl_max
    from rfcheck.algorithms.mdp_gape import MDPGapE as MDPGapE
    from rfcheck.algorithms.mvp import MVP as MVP
    from rfcheck.algorithms.planner import Planner as Planner
    from rfcheck.algorithms.psrl import PSRL as PSRL
    from rfcheck.algorithms.published import Options as Options
    from rfcheck.algorithms.published import published as published
    from rfcheck.algorithms.q_ucb_b import QUCBB as QUCBB
    from rfcheck.algorithms.q_ucb_h import QUCBH as QUCBH
    from rfcheck.algorithms.rf_express import RFExpress as RFExpress
    from rfcheck.algorithms.rf_lsvi import RFLSVI as RFLSVI
    from rfcheck.algorithms.rf_rl_explore import RFRLExplore as RFRLExplore
    from rfcheck.algorithms.rf_ucrl import RFUCRL as RFUCRL
    from rfcheck.algorithms.rlsvi import RLSVI as RLSVI
    from rfcheck.algorithms.rules.tables import AtPolicy as AtPolicy
    from rfcheck.algorithms.rules.tables import Max as Max
    from rfcheck.algorithms.rules.value_iteration import ValueIteration as ValueIteration
    from rfcheck.algorithms.sstp import SSTP as SSTP
    from rfcheck.algorithms.ucbmq import UCBMQ as UCBMQ
    from rfcheck.algorithms.ucbvi import UCBVI as UCBVI
    from rfcheck.algorithms.ucbvi_bf import UCBVIBF as UCBVIBF
    from rfcheck.algorithms.ucbvi_ch import UCBVICH as UCBVICH
    from rfcheck.algorithms.ucbzero import UCBZero as UCBZero
    from rfcheck.algorithms.uniform import Uniform as Uniform
    from rfcheck.api import check as check
    from rfcheck.api import replay as replay
    from rfcheck.api import sharpest as sharpest
    from rfcheck.checking.lemmas.whole_proofs import check_proof as check_proof
    from rfcheck.checking.planner_check import check_planner as check_planner
    from rfcheck.checking.prove import prove as prove
    from rfcheck.checking.results import Outcome as Outcome
    from rfcheck.checking.witness import Witness as Witness
    from rfcheck.claims.claim import Claim as Claim
    from rfcheck.engine.runs import Runs as Runs
    from rfcheck.engine.runs import run as run
    from rfcheck.errors import InputError as InputError
    from rfcheck.errors import UserCodeError as UserCodeError
    from rfcheck.lemmas.decorator import lemma as lemma
    from rfcheck.mdp.model import MDP as MDP
    from rfcheck.mdp.specs import resolve as resolve
    from rfcheck.native.user_code import SlowCodeWarning as SlowCodeWarning
    from rfcheck.oracles.bracket import Bracket as Bracket
    from rfcheck.oracles.planning_gap import worst_planning_gap as worst_planning_gap
    from rfcheck.oracles.reward_classes import FiniteRewards as FiniteRewards
    from rfcheck.oracles.reward_classes import RewardClass as RewardClass
    from rfcheck.oracles.reward_classes import TotalAtMostOne as TotalAtMostOne
    from rfcheck.oracles.reward_classes import UnitBox as UnitBox
    from rfcheck.oracles.value_error import worst_value_error as worst_value_error
    from rfcheck.oracles.value_error.error_kernels import decide_value_error as decide_value_error
    from rfcheck.planning.values import evaluate as evaluate
    from rfcheck.planning.values import occupancies as occupancies
    from rfcheck.planning.values import plan as plan
    from rfcheck.reporting.sections.double_chain import reproduce_double_chain as reproduce_double_chain
    from rfcheck.reporting.sections.rewards import compare_reward_searches as compare_reward_searches
    from rfcheck.reporting.sections.rooms import reproduce_rooms as reproduce_rooms
    from rfcheck.reporting.sections.stopping_times import compare_stopping_times as compare_stopping_times
    from rfcheck.reporting.sections.waterfalls import waterfall as waterfall
    from rfcheck.reports import census as census
    from rfcheck.reports import compare as compare
    from rfcheck.reports import report as report
    from rfcheck.testing import parametrize_with_checks as parametrize_with_checks


def __getattr__(name: str) -> Any:
    if name == "lemmas":
        return import_module("rfcheck.lemmas")
    if name not in _HOMES:
        raise AttributeError(f"module 'rfcheck' has no attribute {name!r}")
    with collecting_later():
        return getattr(import_module(f"rfcheck.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
