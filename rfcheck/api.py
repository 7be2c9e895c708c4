"""The calls that join the layers: `check` and `replay`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rfcheck.algorithms import catalogue
from rfcheck.checking import baselines
from rfcheck.checking.check import Models, chosen_assertions, own_models, run_check, with_saved_witnesses
from rfcheck.checking.lemmas.check import check_lemmas, replay_lemma
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.lemmas.witness import LemmaWitness, load_witness
from rfcheck.checking.replay import recheck, replay_on
from rfcheck.checking.request import Request
from rfcheck.checking.results import Outcome
from rfcheck.checking.witness import Witness
from rfcheck.engine.executor import using
from rfcheck.errors import InputError
from rfcheck.files import require_writable
from rfcheck.studies.critical_scale import with_cheap_critical_scales

PathLike = str | os.PathLike[str]


def check(
    algorithm: Target,
    claims: Iterable[Any] | None = None,
    mdps: Models | None = None,
    delta: float = 0.1,
    epsilon: float | None = None,
    seed: int = 0,
    *,
    horizon: int | None = None,
    episodes: int | None = None,
    runs: int | None = None,
    engine: str | None = None,
    rewards: Any = None,
    effort: float = 1.0,
    search: bool = True,
    fail_fast: bool = False,
    critical_scale: bool = True,
    baseline: PathLike | None = None,
    save_baseline: PathLike | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Check an algorithm's claims on a panel of small models, then search for a model that breaks them.

    Your own `mdps` replace both the panel and the search over models. `epsilon`, `episodes`, `runs` and `engine` are
    chosen for each model unless you fix them. `effort` multiplies every budget of work. Witnesses are saved under
    `out` if it is given. In place of an algorithm it also takes a lemma, a lemma's id, or a list of lemmas.
    """
    folder = None if out is None else Path(out)
    if folder is not None:
        require_writable(folder / "witnesses" / "any")
    found, own_claims = subject(algorithm)
    if isinstance(found, list):
        refuse_options(claims=claims, mdps=mdps, epsilon=epsilon, horizon=horizon, episodes=episodes, runs=runs)
        refuse_options(engine=engine, rewards=rewards, baseline=baseline, save_baseline=save_baseline)
        return with_saved_witnesses(check_lemmas(found, delta=delta, seed=seed, effort=effort), folder, algorithm)
    claims = own_claims if claims is None else claims
    request = Request(found, delta, epsilon, episodes, seed, effort, runs, engine, fail_fast)
    models = own_models(mdps, horizon)
    chosen = chosen_assertions(request.algorithm, claims, models, rewards)
    earlier = None if baseline is None else baselines.comparable(baselines.Baseline.load(baseline), request, chosen)
    if save_baseline is not None:
        require_writable(Path(save_baseline))
    with using(workers, scheduler):
        outcome = with_saved_witnesses(run_check(request, chosen, models, search=search), folder, algorithm)
        if critical_scale and not (fail_fast and outcome.verdict == "refuted"):
            outcome = with_cheap_critical_scales(outcome)
        if earlier is not None:
            outcome = outcome.model_copy(update={"drift": baselines.drift(request, earlier)})
    return outcome if save_baseline is None else baselines.saved(outcome, Path(save_baseline))


def replay(
    witness: Witness | LemmaWitness | PathLike, algorithm: Target | None = None, *, workers: int | None = None
) -> Outcome:
    """Play a witness's runs again with this algorithm, which may be a mended one.

    With no algorithm, a built-in's witness is played with that built-in. Any other is only worked out again from its
    stored evidence, because a file never decides what code is run.
    """
    stored = witness if isinstance(witness, (Witness, LemmaWitness)) else load_witness(witness)
    if isinstance(stored, LemmaWitness):
        lemmas = [None] if algorithm is None else subject(algorithm)[0]
        if not isinstance(lemmas, list) or len(lemmas) != 1:
            raise InputError(f"This witness is of the lemma {stored.claim}, so it is replayed with one lemma.")
        return with_saved_witnesses(replay_lemma(stored, lemmas[0]), None, algorithm or stored.target)
    if algorithm is None and stored.target in catalogue.built_ins():
        algorithm = stored.target
    if algorithm is None:
        return recheck(stored)
    found, own_claims = subject(algorithm)
    if isinstance(found, list):
        raise InputError(f"This witness is of runs of {stored.algorithm}, so it is replayed with an algorithm.")
    if own_claims:  # a mended lemma may have another name
        stored = stored.model_copy(update={"claim": own_claims[0].id})
    with using(workers):
        return with_saved_witnesses(replay_on(stored, found), None, algorithm)
