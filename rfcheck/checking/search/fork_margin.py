"""Predicts how often optimism or pessimism fails among many forks: one fork's bad luck, times the number of forks."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.checking.grid import Point
from rfcheck.checking.search import chances
from rfcheck.checking.search.candidates import Candidate
from rfcheck.checking.search.margin_model import UNREACHED, MarginModel, Prediction, chance_of
from rfcheck.checking.search.scripted_episodes import ScriptedEpisodes
from rfcheck.judge import thresholds
from rfcheck.mdp.families.lumped import DEAD, FORK, PAYING, START, lumped

_LEVELS = np.array([0.0, 2.0, 3.0, 4.0, 5.5, 8.0, 16.0])  # of bad luck, in standard deviations: a fork for each
LEAST_REAL_WIDTH = len(_LEVELS)
_MILD_LEVELS = np.array([0.0, 1.0, 1.8, 2.6, 3.5, 5.0, 16.0])  # a running minimum hides what follows a failure
_LOOK_BACK = 12  # times
_STALE = 1.3  # an estimate that rests on a count this many times smaller is stale
_FED_STAGES = 3
_FAR = -200.0  # below this log of a chance, only the direction is of any use


def predict_forks(model: MarginModel, point: Point, *, output: str, noise: bool, recent: bool = False) -> Prediction:
    """The output `upper` or `q_upper` falls below the truth at some fork; or `lower` or `q_lower` rises above it.

    With `noise` the luck is in a reward. With `recent` it is in the latest half of a fork's data alone, which is the
    likeliest way for an estimate that forgets to go wrong.
    """
    candidate, q = _choose_candidate(model, point, output, noise), chance_of(point["odds"])
    options, is_upper = candidate.options, "upper" in output
    H, width, depth, A = (options[name] for name in ("H", "forks", "wait", "A"))
    rare = options["reach"] / width / depth  # the chance that the start leads to one fork
    arms = 1 if options["gap"] else A  # that share a fork's visits
    reach = min(H - 2 + noise, 2 * depth - 1)
    stages = np.unique(np.linspace(1, reach, _FED_STAGES).round().astype(int))
    rates = rare / arms * (1 - 1 / depth) ** (stages - 1)  # of a visit to one pair, by stage

    mean = candidate.episodes * rates[0]
    most = max(math.floor(mean + math.sqrt(mean * (1 - rates[0]))), 1)
    first = np.append(0, 2.0 ** np.arange(math.floor(math.log2(most)) + 1)) if recent else model.grid(most)
    n = np.floor(first[:, None] * (rates / rates[0]))[..., None]  # (times, stages, 1)
    has_memory = not recent and not model.request.algorithm.count_based
    k = _unlucky_blocks(n, q) if recent else chances.count_at_level(n, q, _MILD_LEVELS if has_memory else _LEVELS)
    episodes = np.minimum(np.floor(first / rates[0]), candidate.episodes)
    # The forks that are not fed would send half of their episodes to each end as well.
    unfed = width - len(_LEVELS) if model.request.algorithm.batchable else 0
    leaving = -np.diff((1 - 1 / depth) ** np.append(0, stages))
    common = np.floor(episodes[:, None] * leaving * max(1 - (width - unfed) * rare * depth, 0) / (2 * A))
    paying = k if is_upper else n - k
    counts = np.concatenate([paying, n - paying, common[..., None].repeat(2, axis=2)], axis=2)

    forks, once = len(_LEVELS) if model.is_nominal else width, options["once"]
    total = model.request.algorithm.total_reward or math.inf
    pay = min(1.0, total if once else total / (H - 1))
    readings, _, allowed, replan_work = model.read(
        candidate,
        (FORK + width, A),
        2 * H + width * reach * min(1, mean),
        lambda: _fork_paths(H, forks, tuple(stages), pay, once, noise),
        counts.reshape(len(n), -1),
        episodes,
        output,
        (stages[:, None] * (FORK + forks) + FORK + np.arange(len(_LEVELS))).ravel(),
    )
    prize = 1.0 if noise else pay * (1 if once else H - 1 - stages[:, None])
    margins = readings.values.reshape(-1, *k.shape[1:]) - options["pay" if noise else "split"] * prize
    margins = (margins if is_upper else -margins) + 2 * thresholds.VALUE

    times = np.arange(1, len(margins))
    times = times[(len(n) - times) % 2 == 1] if recent and len(times) > 1 else times
    reached = chances.count_reached(n[times, :, 0], candidate.episodes, rates)
    n, k = (table[times] - table[times - 1] * recent for table in (n, k))
    n, margins = np.maximum(n[..., 0], 1), np.nan_to_num(margins[times], nan=1e30, posinf=1e30, neginf=-1e30)
    basis, boundary = _read_margins(k, margins, has_memory)
    tails = chances.log_binomial_tail(n[basis], q, boundary) + reached
    if recent:  # only every other block was unlucky
        crossings = math.log(2) + np.logaddexp.reduce(tails.ravel())
    elif (n[basis] < n / _STALE).mean() > 1 / 4:  # its estimate is refreshed only now and then
        crossings = chances.once_an_octave(n[basis, 0], tails[:, 0])
    else:
        by_stage = chances.ever_crossing(n, tails, model.eta(candidate))
        crossings = np.logaddexp.reduce(np.interp(np.arange(1, reach + 1), stages, by_stage))
    log_failures = _with_direction(math.log(width * arms) + crossings, margins)
    return Prediction(candidate, log_failures, allowed, model.run_work(candidate, candidate.episodes, replan_work))


def _with_direction(log_failures: float, margins: Floats) -> float:
    """Where nothing fails, the share of the margin that the worst luck leaves says which way is closer."""
    left = np.nan_to_num(margins[..., -1] / np.abs(margins[..., 0]), nan=1)
    return log_failures if log_failures >= _FAR else _FAR - 100 * float(left.clip(0, 1).min())


def _read_margins(k: Floats, margins: Floats, has_memory: bool) -> tuple[Ints, Floats]:
    """For each time, the time whose counts decide, and the largest of those counts that fails."""
    moved = np.ones(margins.shape, bool)  # a margin that stands still may be a running minimum, and then says nothing
    moved[1:] = margins[1:] != margins[:-1]
    basis = _find_basis(k[:, 0], margins[:, 0], moved[:, 0]) if has_memory else np.arange(len(k))
    return basis, _find_boundary(k[basis], margins, moved)


def _choose_candidate(model: MarginModel, point: Point, output: str, noise: bool) -> Candidate:
    H, forks, wait, A, reach = (point.get(name, 1) for name in ("H", "width", "depth", "A", "rarity"))
    q, total = chance_of(point["odds"]), model.request.algorithm.total_reward or math.inf
    # Each of several equal actions can break a bound on Q. For one on V to break, the others must be worse.
    arms = A if output.startswith("q_") else 1
    options = {
        "H": H,
        "A": A,
        "forks": forks,
        "reach": reach,
        "wait": wait,
        "once": total <= 1 or (noise and total < H),
    }
    options |= {**_luck(q if "upper" in output else round(1 - q, 14), noise), "gap": H if arms < A else 0}
    episodes = model.budget(point["visits"] * arms * forks * wait / reach)
    return Candidate(options, episodes, UNREACHED, point["delta"], point.get("eta"))


def _luck(chance: float, noise: bool) -> dict[str, Any]:
    """The options that make a fork a coin: in its own reward, or in where it leads."""
    return {"pay": chance, "split": 0.0, "by": "reward"} if noise else {"split": chance}


def _unlucky_blocks(n: Floats, q: float) -> Floats:
    """Successes at counts that double. Every other block, the last among them, is unlucky, and the next makes up."""
    usual, blocks = chances.count_at_level(n, q, 0.0), np.diff(n, axis=0, prepend=0)
    unlucky = np.concatenate([usual[:1], usual[:-1]]) + chances.count_at_level(blocks, q, _LEVELS)
    is_unlucky = (len(n) - np.arange(len(n))) % 2 == 1
    return n - np.maximum.accumulate(n - np.where(is_unlucky[:, None, None], unlucky, usual))


def _find_basis(k: Floats, margins: Floats, moved: np.ndarray) -> Ints:
    """For each time, the time whose counts its margins rest on: the latest on which they depend most linearly."""
    earlier = np.maximum(np.arange(len(k))[:, None] - np.arange(_LOOK_BACK), 0)
    weights = moved[:, None] / np.maximum(moved.sum(axis=1), 1)[:, None, None]
    x, y = (table - (weights * table).sum(axis=-1, keepdims=True) for table in (k[earlier], margins[:, None]))
    xy, xx, yy = ((weights * product).sum(axis=-1) for product in (x * y, x * x, y * y))
    fits = np.nan_to_num(xy / np.sqrt(xx * yy)).round(12)
    return earlier[np.arange(len(k)), fits.argmax(axis=1)]


def _find_boundary(k: Floats, margins: Floats, moved: np.ndarray) -> Floats:
    """The largest count with a negative margin, or −1, from the margins at counts that fall along the last axis.

    It lies between a safe count and a failing one or, if every failing one is stale, on the line through the safe ones.
    """
    safe, failing = moved & (margins >= 0), moved & (margins < 0)
    rows = tuple(np.indices(k.shape[:-1]))
    last_safe = (*rows, k.shape[-1] - 1 - safe[..., ::-1].argmax(axis=-1))
    other = (*rows, np.where(failing.any(axis=-1), failing.argmax(axis=-1), safe.argmax(axis=-1)))
    slope = (margins[last_safe] - margins[other]) / (k[last_safe] - k[other])
    is_sloped = safe.any(axis=-1) & (margins < 0).any(axis=-1) & (slope > 0)
    count = np.where(is_sloped, np.ceil(k[last_safe] - margins[last_safe] / slope) - 1, -1)
    return np.maximum(count, np.where(failing.any(axis=-1), k[other], -1))


@lru_cache(maxsize=256)
def _fork_paths(H: int, width: int, stages: tuple[int, ...], pay: float, once: bool, noise: bool) -> ScriptedEpisodes:
    """For each fed stage: each level's lucky path, each level's unlucky one, and the two common ones."""
    mdp = lumped(H, 1, forks=width, wait=2, reach=0.2, once=once, **_luck(0.5, noise))
    mdp = mdp.with_rewards(mdp.required_rewards() * pay)
    levels = len(_LEVELS)
    states = np.full((len(stages), 2 * levels + 2, H + 1), DEAD)
    rewards = np.full((len(stages), 2 * levels + 2, H), np.nan)
    for path, reward, h in zip(states, rewards, stages, strict=True):
        path[:, :h] = START
        path[:-2, h] = FORK + np.arange(2 * levels) % levels
        path[-2, h : h + 1 if once else None] = PAYING
        if noise:
            reward[:-2, h] = np.arange(2 * levels) < levels
        else:
            path[:levels, h + 1 : h + 2 if once else None] = PAYING
    paths = states.reshape(-1, H + 1)
    return ScriptedEpisodes.through(mdp, paths, np.zeros(len(paths), int), rewards.reshape(-1, H))
