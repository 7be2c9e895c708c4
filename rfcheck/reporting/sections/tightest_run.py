"""The run in which the error bound was tightest, with the policy and reward that came closest to it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from rfcheck.checking.playing import play_run
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.planning.values import occupancies
from rfcheck.reporting import wording
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph
from rfcheck.reporting.phrases import engines
from rfcheck.reporting.section import Section
from rfcheck.reporting.svg import label

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_MOST_STATES = 24
_MOST_LABELLED_STAGES = 30
_LONGEST_ACTION = 6


class Tightest(Record):
    """`bound` and `error` are for rewards in [0, 1]. The tables are indexed by stage, then state."""

    algorithm: str
    mdp: str
    engine: str
    eta: float | None
    seed: int
    run: int
    episodes: int
    bound: float
    error: tuple[float, float]  # a bracket on the worst |V̂^π − V^π|, whose lower end this policy and reward attain
    slack: tuple[float, float]
    policy: list[list[int]]
    reward: list[list[float]]  # of the policy's own action; no other bears on its value
    reached: list[list[bool]]  # by the policy, in the true model


def tightest_run(results: Iterable[Result]) -> Tightest | None:
    """Among the runs that satisfied the bound and measured a slack. One that violated it belongs in a witness."""
    candidates = [
        (run.slack[1], index, result.case)
        for result in results
        if result.claim == "value-error" and result.sample is not None
        for index, run in enumerate(result.sample.trials)
        if run.finding == "satisfied" and run.slack is not None
    ]
    if not candidates:
        return None
    _, index, case = min(candidates, key=lambda candidate: candidate[0])
    return _replay(case, index)


def _replay(case: Case, index: int) -> Tightest | None:
    run, mdp = play_run([case], index, Detail.TRACE)[0], case.mdp
    if run.slack is None or not run.evidence:  # an agent with randomness of its own need not play the same run twice
        return None
    policy, end = np.array(run.evidence["policy"]), run.trace[-1]
    return Tightest(
        algorithm=case.algorithm.name,
        mdp=mdp.name,
        engine=case.settings.engine,
        eta=case.settings.eta,
        seed=case.settings.seed,
        run=index,
        episodes=end.episode,
        bound=end.bound,
        error=(end.lower, end.upper),
        slack=run.slack,
        policy=policy.tolist(),
        reward=np.take_along_axis(np.array(run.evidence["reward"]), policy[..., None], 2)[..., 0].tolist(),
        reached=(occupancies(mdp, policy).sum(axis=2) > 0).tolist(),
    )


def _instance(report: "Report", found: Tightest) -> Iterator[Block]:
    scale = report.reward_scale(found.mdp)
    error = wording.interval([end * scale for end in found.error])
    yield Paragraph(
        f"Of the runs whose slack was measured, the error bound of {found.algorithm} was tightest in run {found.run} "
        f"on {found.mdp}, on {engines([found])}. After {wording.number(found.episodes)} episodes the bound was "
        f"{wording.number(found.bound * scale)} and the worst error {error}: "
        f"a slack of {wording.interval(found.slack)}."
    )
    reached = np.array(found.reached)
    states = np.sort(np.argsort(-reached.sum(axis=0), kind="stable")[:_MOST_STATES])
    sentence = (
        "The worst policy and reward. Each cell gives the action that the policy plays, and is dark where the reward "
        "pays: where p̂ makes the state more likely than it is. The policy never reaches the blank cells."
    )
    if len(states) < reached.shape[1]:
        sentence += f" Of the {reached.shape[1]} states, these are reached at the most stages; report.json has all."
    draw = partial(_draw, report, found, states.tolist())
    yield Figure(f"tightest-{found.algorithm}", sentence, draw, 0.8 + min(0.32 * len(states), 4.5))


def _draw(report: "Report", found: Tightest, states: Sequence[int], canvas: Canvas) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    model, H = report.model(found.mdp), len(found.policy)
    state_names, action_names = (model.state_names, model.action_names) if model else (None, None)
    reached = np.array(found.reached)[:, states].T
    paid = np.ma.masked_array(np.array(found.reward)[:, states].T, ~reached)
    axes = canvas.subplots()
    shades = LinearSegmentedColormap.from_list("paid", ["#e3edf5", "#0072b2"])
    if H > _MOST_LABELLED_STAGES:
        axes.imshow(paid, cmap=shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    else:
        axes.pcolor(np.arange(H + 1) - 0.5, np.arange(len(states) + 1) - 0.5, paid, cmap=shades, vmin=0, vmax=1, ec="w")
        axes.set(xticks=range(H), ylim=(len(states) - 0.5, -0.5), xlim=(-0.5, max(H, 6) - 0.5))
        for row, h in np.argwhere(reached):
            action = found.policy[h][states[row]]
            number = f"a = {action}" if H <= 12 else str(action)
            text = action_names[action][:_LONGEST_ACTION] if action_names else number
            axes.text(h, row, text, ha="center", va="center", size=8, color="w" if paid[row, h] > 0.5 else "k")
    axes.set_yticks(range(len(states)), [label(state_names[s]) if state_names else str(s) for s in states])
    axes.set_ylabel("state")
    axes.set_xlabel("stage", loc="left")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


SECTIONS = (
    Section(
        id="tightest",
        title="The worst policy and reward",
        position=44,
        from_check=lambda scope, results: {"tightest": list(filter(None, [tightest_run(results)]))},
        blocks=lambda report: (block for found in report.tightest for block in _instance(report, found)),
        by_default=lambda scope: scope.models is not None,
    ),
)
