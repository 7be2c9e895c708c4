"""A slack waterfall: measured quantities from the true value to the stated bound, one per step of the proof."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import geometric_mean

from rfcheck.checking.stored import Record
from rfcheck.claims.claim import ratio
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP


class Waterfall(Record):
    """`values[i]` is the bound after `steps[i]`; the first is the truth. Each is a geometric mean over the runs."""

    algorithm: str
    mdp: str
    sizes: tuple[int, int, int]  # (S, A, H)
    engine: str
    runs: int
    episodes: float
    steps: tuple[str, ...]
    values: tuple[float, ...]

    @property
    def factors(self) -> dict[str, float]:
        """What each step multiplies the bound by. Their product is the slack."""
        return {step: ratio(b, a) for step, (a, b) in zip(self.steps[1:], pairwise(self.values), strict=True)}

    @property
    def slack(self) -> float:
        return ratio(self.values[-1], self.values[0])

    @property
    def loosest(self) -> str:
        return max(self.factors, key=self.factors.__getitem__)


def averaged(
    algorithm: str, mdp: MDP, settings: Settings, chains: Sequence[Mapping[str, float]], episodes: Sequence[int]
) -> Waterfall:
    """Geometric means keep the product of the factors equal to the slack."""
    steps = tuple(chains[0])
    if not all(value > 0 for chain in chains for value in chain.values()):
        raise InputError(f"On {mdp.name} the {steps[0]} of {algorithm} is 0 in a run, so there is no slack to divide.")
    return Waterfall(
        algorithm=algorithm,
        mdp=mdp.name,
        sizes=(mdp.S, mdp.A, mdp.H),
        engine=settings.describe_engine(),
        runs=len(chains),
        episodes=geometric_mean(episodes),
        steps=steps,
        values=tuple(geometric_mean(chain[step] for chain in chains) for step in steps),
    )
