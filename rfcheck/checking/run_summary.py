"""The few numbers that `rfcheck run` shows of each run."""

from typing import Literal

from rfcheck.checking.stored import Record
from rfcheck.engine.runs import Runs
from rfcheck.planning.values import evaluate, plan


class RunSummary(Record):
    """Values are at the start and in the model's own units. Bounds and ε are in rescaled ones."""

    format: Literal["rfcheck-run"] = "rfcheck-run"
    format_version: int = 1
    algorithm: str
    mdp: str
    engine: str
    eta: float | None
    delta: float
    epsilon: float | None
    seed: int
    runs: int
    episodes: list[int]
    stopped: list[bool]
    optimal_value: float | None
    figures: dict[str, list[float]]  # per run
    notes: tuple[str, ...]


def summary_of(runs: Runs) -> RunSummary:
    mdp, outputs, settings = runs.mdp, runs.outputs, runs.settings
    figures: dict[str, list[float]]
    figures = {name: outputs[name].tolist() for name in ("error_bound", "gap_bound") if name in outputs}
    for name in ("upper", "lower"):
        if name in outputs:
            figures[f"{name}_value"] = mdp.to_original_units(outputs[name][:, 0, int(mdp.start)]).tolist()
    policies = outputs.get("recommendation", runs.policy if "upper" in outputs else None)
    if policies is not None and mdp.rewards is not None and (policies >= 0).all():
        figures["policy_value"] = [mdp.to_original_units(evaluate(mdp, policy).value) for policy in policies]
    return RunSummary(
        algorithm=runs.algorithm,
        mdp=mdp.name,
        engine=settings.engine,
        eta=settings.eta,
        delta=settings.delta,
        epsilon=settings.epsilon,
        seed=settings.seed,
        runs=len(runs.endings),
        episodes=runs.episodes.tolist(),
        stopped=runs.stopped.tolist(),
        optimal_value=None if mdp.rewards is None else mdp.to_original_units(plan(mdp).value),
        figures=figures,
        notes=mdp.origin.notes,
    )
