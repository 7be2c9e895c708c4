"""One claim of one algorithm, on one model, with fixed settings."""

import inspect
import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import why_outside
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import Settings
from rfcheck.errors import InputError, UserCodeError
from rfcheck.mdp.model import MDP
from rfcheck.native.blame import blame, traced
from rfcheck.native.fingerprint import once_per_job
from rfcheck.seeds import derived_seed

LONG_RUN = 10**15  # the episodes of an "endless" run on the batched engine
_PRIOR_DRAWS = 2000


@dataclass(frozen=True)
class Case:
    algorithm: Algorithm
    claim: RunClaim
    mdp: MDP
    settings: Settings
    sizes_vary: bool = False  # its model was drawn from a prior that gives other sizes too

    def __reduce__(self) -> tuple[Any, ...]:
        return Case, (self.algorithm, self.claim, self.mdp, self.settings)  # without what is cached

    def but(self, **settings: Any) -> "Case":
        """The case with other settings."""
        return replace(self, settings=self.settings.but(**settings))

    def with_own_delta(self) -> "Case":
        """The case with the δ that its theorem fixes, if it fixes one. That may depend on the sizes and the budget."""
        return self if self.claim.delta is None else self.but(delta=self.formula("δ", self.claim.delta))

    @cached_property
    def bound(self) -> float:
        """The right side of a cost bound."""
        return self.formula("bound", self.claim.bound)

    @cached_property
    def allowed_failure(self) -> float:
        """The probability with which a run may break the claim."""
        given = self.claim.failure
        return self.settings.delta if given is None else self.formula("failure probability", given)

    @property
    def waits_for_the_stop(self) -> bool:
        return self.algorithm.stops and not self.claim.time_uniform

    @property
    def hypotheses_met(self) -> bool:
        return self.algorithm.admits(self.mdp) and all(self.formula("hypothesis", one) for one in self.claim.applies)

    def model(self, index: int) -> MDP:
        """The model of the run of this index."""
        prior = self.claim.prior
        if prior is None:
            return self.claim.draw(self, index) if self.claim.draw else self.mdp
        rng = np.random.default_rng(derived_seed(self.settings.seed, "prior", index))
        c = self.settings.context(self.mdp)
        try:
            model = prior(rng, c) if len(inspect.signature(prior).parameters) > 1 else prior(rng)
        except (Exception, SystemExit) as error:
            raise blame(error, prior, f"for the prior of {self.claim.id} ({c!r})") from None
        if not isinstance(model, MDP):
            raise UserCodeError(f"The prior of {self.claim.id} must return an rfcheck.MDP, not {model!r}.")
        if why := why_outside(self.algorithm, model):
            raise InputError(
                f"The prior of {self.claim.id} drew a model outside the setting of {self.algorithm.name}: {why}."
            )
        return model.with_fixed_start()

    def on_drawn(self, mdp: MDP) -> "Case":
        """The case of one run under a prior. Its formulas read that run's own model."""
        drawn = replace(self, mdp=mdp, sizes_vary=self.claim.in_expectation and self._draws_several_sizes())
        if (mdp.S, mdp.A, mdp.H) != (self.mdp.S, self.mdp.A, self.mdp.H):
            drawn = drawn.with_own_delta()
        if not drawn.hypotheses_met:
            raise InputError(f"The prior of {self.claim.id} drew a model for which `applies` is false.")
        if drawn.allowed_failure != self.allowed_failure:
            raise InputError(
                f"The probability with which {self.claim.id} may fail must be the same for all the models of its "
                f"prior. It is {self.allowed_failure:.3g} for one, and {drawn.allowed_failure:.3g} for another."
            )
        return drawn

    def _draws_several_sizes(self) -> bool:
        """A short sample of runs can miss a rare size, which may carry a mean. Drawing models alone is cheap."""
        known = _several_sizes(self.claim.prior)
        if (lent := (self.mdp.S, self.mdp.A, self.mdp.H)) not in known:
            draws = max(_PRIOR_DRAWS // (1 + self.mdp.lists.states.size // 1000), 2)
            models = map(self.but(seed=0).model, range(draws))
            known[lent] = len({(mdp.S, mdp.A, mdp.H) for mdp in models}) > 1
        return known[lent]

    def formula(self, role: str, formula: Any) -> float:
        """The value here of one of the claim's formulas."""
        if not callable(formula):
            return float(formula)
        c = self.settings.context(self.mdp)
        try:
            value = formula(c)
        except (Exception, SystemExit) as error:
            raise blame(error, formula, f"for the {role} of {self.claim.id} ({c!r})") from None
        if not isinstance(value, Real | np.bool_) or math.isnan(value):
            raise UserCodeError(f"{traced(formula, c)[1]}: the {role} of {self.claim.id} is {value!r} ({c!r}).")
        return float(value)


@once_per_job
def _several_sizes(prior: Any) -> dict[tuple[int, int, int], bool]:
    return {}
