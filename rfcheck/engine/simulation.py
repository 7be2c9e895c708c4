"""Drives one run on a compiled engine."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.engine import compiled
from rfcheck.engine.executor import precompile, raise_if_cancelled
from rfcheck.engine.instance import Instance
from rfcheck.engine.settings import MOST_EPISODES, Settings
from rfcheck.engine.true_model import Run, true_model_of
from rfcheck.errors import UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.native.blame import blame
from rfcheck.native.calls import Call, Routine
from rfcheck.native.structs import MemoryImage
from rfcheck.native.user_code import describe
from rfcheck.seeds import stream
from rfcheck.shadowing.shadow import shadowing

MonitorStep = tuple[Callable[..., None], Any]  # a kernel of (state, run); its state, or what makes that

# Kernels do not see Ctrl-C, so they return to Python after this much work.
_SLICE = 2e8
_MOST_TO_COPY = 50_000
_NO_CALL = Call()


class Simulation(Instance):
    """A run that has planned for its first episode. With `end_when_settled` it ends once no monitor needs more."""

    def __init__(
        self,
        algorithm: Algorithm,
        mdp: MDP,
        settings: Settings,
        index: int = 0,
        monitors: Sequence[MonitorStep] = (),
        end_when_settled: bool = False,
        marks: Sequence[int] = (),
    ) -> None:
        precompile("reward-free" if algorithm.rewards == "hidden" else "values")
        true_model = true_model_of(mdp)
        super().__init__(algorithm, mdp, settings, index, true_model.capacity)
        self.settings, self._index, self._is_repeatable = settings, index, True
        observe, replan, act = (_NO_CALL if step is None else step.call for step in self._steps())
        self.run = Run(
            true_model=true_model,
            data=self.data,
            out=self.out,
            random=stream(settings.seed, index, "world"),
            observe=observe,
            replan=replan,
            act=act,
            monitors=np.zeros(len(monitors), np.int64),
            places=np.zeros(len(true_model.states) * (mdp.H // true_model.stages), np.int64),
            mass=np.zeros((2, mdp.S)),
            marks=np.array(marks, np.int64),
            eta=settings.eta or 0.0,
            last_episode=settings.last_episode,
            observes_rewards=algorithm.rewards == "observed",
            hides_rewards=algorithm.rewards == "hidden",
            may_stop=algorithm.stops,
            unsettled=len(monitors) if end_when_settled and monitors else -1,
        )
        self._monitors = [
            Routine(step, state(self) if callable(state) else state, self.run) for step, state in monitors
        ]
        self.run.monitors[:] = [monitor.call.address for monitor in self._monitors]
        self._guarded(compiled.replan_and_watch)

    def remember_start(self) -> bool:
        """Before the first episode, prepare for `restart`. False unless all the run's state is in small structs."""
        is_small = self.data.visits.size + len(self.data.counts) <= _MOST_TO_COPY
        state = self.learner.whole_state
        if state is None or not is_small or self.runs_in_python or self.algorithm.randomised:
            return False
        structs = (self.run, state, *(monitor.arguments[0] for monitor in self._monitors))
        self._start = MemoryImage(structs, shared=self.run.true_model)
        return True

    def restart(self, index: int) -> None:
        """Become the run of this index at its start, monitors included. That is ten times as quick as a new one."""
        self._start.restore()
        self.data.random[:] = stream(self.settings.seed, index, "algorithm")
        self.run.random[:] = stream(self.settings.seed, index, "world")

    @property
    def stopped(self) -> bool:
        """Whether the algorithm's own rule ended the run."""
        return self.algorithm.stops and self.out.stop

    @property
    def out_of_work(self) -> bool:
        return self.run.batch > 0 and self.data.work >= (self.settings.work_limit or math.inf)

    @property
    def ended(self) -> bool:
        return self.run.batch == 0 or self.out_of_work

    def advance(self, until_episode: int = MOST_EPISODES) -> None:
        """Play to the first replanning at or after this episode, or to the end."""
        while not self.ended and self.data.episodes < until_episode:
            raise_if_cancelled()
            until_work = min(self.data.work + _SLICE, self.settings.work_limit or math.inf)
            self._guarded(compiled.advance, until_episode, float(until_work))

    def play_past_the_stop(self) -> None:
        """From now on, the algorithm's stop does not end the run."""
        self.run.may_stop = False
        self.guarded(compiled.replan_and_watch)

    def _steps(self) -> tuple[Routine | None, ...]:
        return self.observe, self.replan, self.act

    def guarded(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call a kernel that takes the run where it would not go by itself, with the user's line in any error."""
        self._is_repeatable = False
        self._guarded(function, *arguments)

    def _shadow_missed_steps(self) -> None:
        """A class's step cannot be undone. So the run is played again, with Python beside it at those steps."""
        episodes = [episode for shadow in self.learner.shadows for episode in shadow.missed]
        if episodes and self._is_repeatable:
            with shadowing(episodes):
                again = Simulation(self.algorithm, self.mdp, self.settings, self._index, marks=self.run.marks.tolist())
            again._is_repeatable = False
            again.advance(max(episodes) + 1)
            for shadow in self.learner.shadows:
                shadow.missed.clear()

    def _guarded(self, function: Callable[..., None], *arguments: Any) -> None:
        try:
            function(self.run, *arguments)
        except compiled.BadAction:
            where = f"stage {self.data.step_count}, state {self.data.state}, after {self.data.episodes} episodes"
            raise UserCodeError(f"{describe(self.algorithm.code)} left no valid action at {where}.") from None
        except Exception as error:
            step = self._steps()[self.run.calling - 1] if self.run.calling else None
            if step is not None:
                fault = self.explain(step.errors[0] if step.errors else error)
                self._shadow_missed_steps()
                raise fault from None
            for monitor in self._monitors:
                if monitor.errors and not isinstance(monitor.errors[0], KeyboardInterrupt):
                    raise blame(monitor.errors[0], monitor.function, f"after {self.data.episodes} episodes") from None
                if monitor.errors:
                    raise monitor.errors[0] from None
            raise
        self._shadow_missed_steps()
