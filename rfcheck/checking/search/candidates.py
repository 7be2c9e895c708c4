"""A candidate for a counterexample: a model with a budget, an ε and a δ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import fit_to_setting, reward_factor
from rfcheck.checking.request import Request
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim
from rfcheck.mdp.families import FAMILIES, lumped
from rfcheck.mdp.model import MDP
from rfcheck.mdp.spec_options import format_options

LONGEST = 10**15
SMALLEST_DELTA = 1e-9
FINEST_EPSILON = 1e-6
_DEFAULTS: dict[str, Any] = FAMILIES["lumped"].defaults


@dataclass(frozen=True)
class Candidate:
    options: Mapping[str, Any]  # of `lumped`
    episodes: int = LONGEST
    epsilon: float = FINEST_EPSILON
    delta: float = 1.0  # it counts only where it is below the check's own, and the user has not fixed that
    eta: float | None = None  # of the batched engine, where its coarsest would hide the failure
    own_model: MDP | None = None  # the user's, in the place of a lumped one

    @property
    def label(self) -> str:
        shown = {name: value for name, value in self.options.items() if name in ("H", "A") or value != _DEFAULTS[name]}
        return self.own_model.name if self.own_model else f"lumped:{format_options(shown)}"

    @property
    def sizes(self) -> tuple[int, int, int]:
        """About (S, A, H), known without building the model."""
        if self.own_model is not None:
            return self.own_model.S, self.own_model.A, self.own_model.H
        options = {**_DEFAULTS, **self.options}
        return 1 + options["forks"] + options["paying"] + options["dead"], options["A"], options["H"]

    def entries(self, is_dense: bool) -> int:
        """About how many numbers one backup reads."""
        (S, A, H), forks = self.sizes, self.options.get("forks", 0)
        return H * A * (S * S if is_dense or self.options.get("mix") else S + forks * (S - forks - 3))

    def model(self, algorithm: Algorithm) -> MDP | None:
        """The model in the hardest form that the algorithm's setting allows, under the SPEC that rebuilds it."""
        if self.own_model is not None:
            return self.own_model
        plain = lumped(**self.options)
        if (mdp := fit_to_setting(algorithm, plain)) is None:
            return None
        factor = reward_factor(algorithm, plain)
        name = f"{plain.name},reward_factor={factor}" if factor < 1 else plain.name
        return mdp.renamed(f"{name},noisy=true" if mdp.noisy_rewards else name)

    def _model_of_size(self, request: Request) -> MDP | None:
        """Where the request fixes the sizes, dead states make up the number."""
        mdp = self.model(request.algorithm)
        if mdp is None or request.sizes is None:
            return mdp
        if (lacking := request.sizes[0] - mdp.S) > 0:
            padded = replace(self, options={**self.options, "dead": self.options.get("dead", 1) + lacking})
            mdp = padded.model(request.algorithm)
        return mdp if mdp is not None and request.sizes == (mdp.S, mdp.A, mdp.H) else None

    def case(self, request: Request, claim: RunClaim, mdp: MDP | None = None) -> Case | None:
        """Its case, or None if it lies outside the setting or the hypotheses. `mdp` stands in for its own model."""
        if (mdp := mdp or self._model_of_size(request)) is None:
            return None
        case = request.case(claim, mdp, episodes=self.episodes, epsilon=self.epsilon)
        if request.searches_delta and self.delta < request.delta:
            case = case.but(delta=self.delta).with_own_delta()
        if self.eta and case.settings.eta:
            case = case.but(eta=self.eta)
        is_cut = request.episodes is None and self.episodes < LONGEST
        if request.algorithm.stops and claim.time_uniform and is_cut:
            case = case.but(limit=self.episodes)
        return case if case.hypotheses_met else None
