"""All that an engine knows of an algorithm during one run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rfcheck.algorithms.state import Data, Outputs
from rfcheck.native.calls import Routine
from rfcheck.native.structs import Struct
from rfcheck.shadowing.shadow import Shadow


class Routines(NamedTuple):
    """An engine calls `replan`, plays, calls `observe`, and replans again."""

    observe: Routine | None
    replan: Routine
    act: Routine | None  # for a policy that is only known as it is played


class Learner(Protocol):
    """The state of one run of rules, a planner or a class."""

    @property
    def tables(self) -> Mapping[str, np.ndarray]:
        """Its own arrays by name. Each replanning writes into these very arrays."""

    @property
    def runs_in_python(self) -> bool: ...

    @property
    def whole_state(self) -> Struct | None:
        """A struct that holds all of its state, if one does. Such a run can be restarted, or repeated bit for bit."""

    def outputs(self) -> dict[str, np.ndarray]:
        """The outputs that are arrays of its own, which it fills in place."""

    def routines(self, out: Outputs) -> Routines:
        """Its functions, bound to its data and to these outputs."""

    def running_functions(self) -> Sequence[Callable[..., Any]]:
        """The user's functions that compiled code is in now, as far as that can be told."""

    @property
    def shadows(self) -> Sequence[Shadow]:
        """Of its compiled code."""

    def explain(self, error: BaseException) -> BaseException:
        """The error with the user's line, in place of one from compiled code, which leaves no traceback."""


Start = Callable[[Data], Learner]
