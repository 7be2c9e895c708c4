"""What a check may spend: its chance of a false alarm, its seeds, and work."""

from dataclasses import dataclass
from typing import NamedTuple

from rfcheck.judge import thresholds
from rfcheck.seeds import derived_seed

# Work is counted and never timed, so that a seed fixes the verdict. One unit is a step of a nanosecond or two.
SECOND = 1e9


class Work(NamedTuple):
    """The work that judging one experiment may take."""

    cheap: float  # what is spent freely, on smaller batches or on more trials
    sample: float  # the most that is planned for a first sample
    confirmation: float = 30 * SECOND  # the most for confirming a candidate

    def times(self, effort: float) -> "Work":
        return Work(*(effort * amount for amount in self))


@dataclass
class Budget:
    """Shares one false-alarm probability among any number of tests: the j-th gets 1/(j(j + 1)) of it.

    Each test has fresh trials. It may therefore be chosen in the light of all the earlier ones.
    """

    seed: int
    work: Work
    false_alarm: float = thresholds.FALSE_ALARM
    tests: int = 0
    seeds_drawn: int = 0

    @property
    def next_level(self) -> float:
        return self.false_alarm / ((self.tests + 1) * (self.tests + 2))

    def spend_level(self) -> float:
        level = self.next_level
        self.tests += 1
        return level

    def fresh_seed(self) -> int:
        self.seeds_drawn += 1
        return derived_seed(self.seed, self.seeds_drawn)

    def split(self, parts: int, work: Work) -> list["Budget"]:
        """Budgets for several statements, out of one test's level. They draw the same seeds, so can share trials."""
        seed, level = self.fresh_seed(), self.spend_level()
        return [Budget(seed, work, level / parts) for _ in range(parts)]
