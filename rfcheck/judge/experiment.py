"""What the judge is handed: a statement on one instance, and the trials that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rfcheck.judge.quantifiers import Quantifier

if TYPE_CHECKING:
    from rfcheck.judge.budget import Budget
    from rfcheck.judge.sample import Sample

Finding = Literal["satisfied", "violated", "undecided"]


class Excess(NamedTuple):
    """left − right in one trial of a statement in expectation: numbers, or arrays with one entry for each inequality.

    It lies between `least` and `most`, which differ if a run was cut off. In every trial that could ever be drawn it
    lies between `low` and `high`. Those two follow from the statement's declarations, and never from a sample.
    """

    least: Any
    most: Any
    low: float
    high: float


@dataclass(kw_only=True, slots=True)
class Trial:
    """What one run, one draw or one case showed. An undecided one helps neither verdict."""

    finding: Finding
    non_vacuous: bool = True  # it met the hypotheses, and its bound said more than holds for free
    ratio: float = 0.0  # left ÷ right at the tightest place, which is above 1 at a violation
    measured: float | None = None  # the left side: at the violation if there was one, else at the end
    bound: float | None = None  # the right side there
    is_final: bool = True  # False if its run was cut off while the left side could still grow
    excess: Excess | None = None  # of a statement in expectation
    episodes_judged: int = 0  # of a statement about each fixed episode: how many of them there are
    violated_at: tuple[int, ...] = ()  # and those at which it was violated
    work: float = 0.0


class Fidelity(Enum):
    """What a violation in an experiment's trials says about the statement."""

    EXACT = auto()  # it is a violation of the statement
    CONVERGENT = auto()  # the trials tend to the statement's own as η → 0, so one that persists as η falls is
    UNKNOWN = auto()  # nothing, until a more faithful experiment shows it too


class Experiment:
    """A statement on one instance: a model with K, ε, δ and η, or a lemma's inputs."""

    quantifier: Quantifier
    allowed_failure = 0.0  # the value here of the quantifier's `failure`
    open_constant = False  # the right side holds only up to a constant, which is measured
    unit = "trials"  # what messages call them
    trial_work = 1.0  # about what one costs
    how_to_decide = ""  # what the user can do about undecided trials
    how_to_declare = ""  # and how to declare the range of a mean
    eta = 0.0  # the share by which a count may grow in one batch; 0 if there are no batches
    skips_episodes = False  # the statement is about all episodes at once, and batches show only some

    @property
    def fidelity(self) -> Fidelity:
        return Fidelity.EXACT

    @property
    def caveat(self) -> str:
        """Unless the fidelity is exact: why not, and what would settle a violation."""
        return ""

    def exact(self) -> "Sample | None":
        """Every outcome with its probability, where they can be listed."""
        return None

    def draw(self, seed: int, trials: range) -> Sequence[Trial]:
        """Independent trials, which depend on the seed and their index alone. They are asked for in order."""
        raise NotImplementedError

    def verify(self, sample: "Sample", index: int) -> Trial:
        """A violated trial, worked out again by other means, such as 60-digit arithmetic."""
        return sample.trials[index]

    def finer(self, sample: "Sample", work: float) -> "Experiment":
        """The same with smaller batches or none, as far as this much work for each trial goes."""
        return self

    def confirmations(self, candidate: "Sample", budget: "Budget") -> Iterator[tuple["Experiment", Sequence[int]]]:
        """More faithful experiments that should show the candidate's violations, each with its sample sizes."""
        return iter(())

    def depth(self, sample: "Sample", finer: "Experiment") -> float:
        """The most by which left passes right, in as much of these trials as `finer` plays. 0 if nothing overshoots."""
        return 0.0
