"""The calls that join the layers: `check` and `replay`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from rfcheck.algorithms.algorithm import Guarantee
from rfcheck.checking import baselines
from rfcheck.checking.check import (
    Models,
    chosen_claims,
    own_models,
    run_check,
    with_saved_witnesses,
)
from rfcheck.checking.critical_scale import with_cheap_critical_scales
from rfcheck.checking.lemmas.lemma_check import check_lemmas
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.outcome import Interrupted, on_interrupt, unchecked_outputs
from rfcheck.checking.papers import check_paper, is_paper, read_paper
from rfcheck.checking.replay import replay_witness
from rfcheck.checking.request import DEFAULT_DELTA, Request
from rfcheck.checking.results import Outcome
from rfcheck.checking.sharpest_constant import sharpest as sharpest
from rfcheck.checking.witness import AnyWitness, Witness
from rfcheck.claims.claim import Claim
from rfcheck.engine.executor import using
from rfcheck.errors import InputError
from rfcheck.files import require_writable
from rfcheck.lemmas.statement import Lemma
from rfcheck.native.blame import blame
from rfcheck.shadowing.fallback import falls_back

PathLike = str | os.PathLike[str]


@contextmanager
def _no_exit() -> Iterator[None]:
    """A `sys.exit()` in the user's code must not end the caller's program as if the check had passed."""
    try:
        yield
    except SystemExit as error:
        raise blame(error, check, "before the check was done") from None


@contextmanager
def _saving_when_interrupted(folder: Path | None, target: Target | None) -> Iterator[None]:
    try:
        yield
    except Interrupted as interruption:
        interruption.outcome = with_saved_witnesses(interruption.outcome, folder, target)
        raise


@falls_back
@_no_exit()
def check(
    algorithm: Target,
    claims: Iterable[Any] | None = None,
    mdps: Models | None = None,
    delta: float | None = None,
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
    quick: bool = False,
    fail_fast: bool = False,
    critical_scale: bool = False,
    baseline: PathLike | None = None,
    save_baseline: PathLike | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
) -> Outcome:
    """Check an algorithm's claims on a panel of small models, then search for a model that violates them.

    Parameters
    ----------
    algorithm : Algorithm, Claim, list of Claim or str
        An algorithm or lemmas; a built-in's id; "path/file.py:name"; or "path/file.py", for all that it defines.
    claims : iterable, optional
        Ids, lemmas or `Guarantee` records. By default, those that the algorithm declares, and the sanity checks.
    mdps : MDP, SPEC or an iterable of them, optional
        Your own models. They replace the panel, the search over models, and the sanity checks.
    delta : float, optional
        δ. By default 0.1, and the search also tries smaller ones.
    epsilon, episodes, runs, engine : optional
        ε, the budget K, the runs on each model, and "exact" or "batched". Each is chosen for you unless you fix it.
    seed : int
        Fixes the result, on any number of workers.
    horizon : int, optional
        H, for your own models that do not fix it.
    rewards : RewardClass, optional
        The rewards that `pac` covers.
    effort : float
        Multiplies every budget of work.
    search : bool
        Whether to search beyond the panel.
    quick : bool
        Only the panel, with shorter runs. A lemma gets a shorter search.
    fail_fast : bool
        End at the first refutation, and do not shrink it.
    critical_scale : bool
        Whether to measure each claim's critical scale on its first model, where that is cheap.
    baseline, save_baseline : path, optional
        A baseline to flag drift from, and where to save a new one.
    out : path, optional
        The folder under which witnesses are saved.
    workers, scheduler : optional
        How many cores to use, by default all; or the address of a dask cluster.
    resume : bool
        Whether code that runs in Python takes up the runs of an interrupted check. Compiled code always does.

    Returns
    -------
    Outcome
        After Ctrl-C, the `KeyboardInterrupt` has what was settled as its `outcome`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check(rfcheck.UCBVI(bonus=lambda c: 0.0), ["optimism"], fail_fast=True).verdict
    'refuted'
    """
    folder = None if out is None else Path(out)
    if folder is not None:
        require_writable(folder / "witnesses" / "any")
    if is_paper(algorithm):
        if baseline is not None or save_baseline is not None:
            raise InputError(f"A baseline holds one algorithm, so name it: {algorithm}:NAME.")
        shared: dict[str, Any] = {"delta": delta, "seed": seed, "effort": effort, "quick": quick}
        shared |= {"workers": workers, "scheduler": scheduler, "resume": resume}
        of_runs: dict[str, Any] = {"mdps": own_models(mdps, horizon), "epsilon": epsilon, "episodes": episodes}
        of_runs |= {"runs": runs, "engine": engine, "rewards": rewards, "search": search, "fail_fast": fail_fast}
        of_runs["critical_scale"] = critical_scale

        def check_statement(statement: Any, chosen: Any) -> Outcome:
            return check(statement, chosen, **shared | ({} if isinstance(statement, Lemma) else of_runs))

        wanted = [claims] if isinstance(claims, str) else claims
        return check_paper(read_paper(algorithm), wanted, folder, check_statement)
    found, own_claims = subject(algorithm)
    if isinstance(found, list):
        refuse_options(claims=claims, mdps=mdps, epsilon=epsilon, horizon=horizon, episodes=episodes, runs=runs)
        refuse_options(engine=engine, rewards=rewards, baseline=baseline, save_baseline=save_baseline)
        with using(workers, scheduler, resume), _saving_when_interrupted(folder, algorithm):
            outcome = check_lemmas(found, delta=delta, seed=seed, effort=effort, quick=quick)
        return with_saved_witnesses(outcome, folder, algorithm)
    claims = [claims] if isinstance(claims, (str, Guarantee, Claim)) else claims and list(claims)
    # A replay takes the claim from its target, which knows nothing of a statement that was given here.
    target = algorithm if all(isinstance(claim, str) for claim in claims or ()) else None
    claims = own_claims if claims is None else claims
    models, fixed_delta = own_models(mdps, horizon), DEFAULT_DELTA if delta is None else delta
    request = Request(found, fixed_delta, epsilon, episodes, seed, effort, runs, engine, fail_fast)
    request.quick, request.searches_delta = quick and models is None, delta is None
    chosen = chosen_claims(found, claims, models, rewards)
    earlier = None if baseline is None else baselines.comparable(baselines.Baseline.load(baseline), request, chosen)
    if save_baseline is not None:
        require_writable(Path(save_baseline))
    with using(workers, scheduler, resume), _saving_when_interrupted(folder, target):
        outcome = run_check(request, chosen, models, search=search and not quick)
        outcome = outcome.but(unchecked=unchecked_outputs(found, chosen) if claims is None else ())
        with on_interrupt(lambda: outcome):
            if critical_scale and not (fail_fast and outcome.verdict == "refuted"):
                outcome = with_cheap_critical_scales(outcome)
            if earlier is not None:
                outcome = outcome.but(drift=baselines.drift(request, earlier))
    outcome = with_saved_witnesses(outcome, folder, target)
    return outcome if save_baseline is None else baselines.saved(outcome, Path(save_baseline))


@falls_back
@_no_exit()
def replay(witness: Witness | PathLike, algorithm: Target | None = None, *, workers: int | None = None) -> Outcome:
    """Play a witness's runs again with this algorithm, which may be a mended one.

    Parameters
    ----------
    witness : Witness or path
        A counterexample from `check`.
    algorithm : Algorithm, Claim or str, optional
        With none, a built-in's witness is played with that built-in. Any other is only worked out again from its
        stored evidence, because a file never decides what code is run.
    workers : int, optional
        How many cores to use. By default, all.

    Returns
    -------
    Outcome
        `refuted` if the runs refute the claim again; else the claim's verdict on the witness's model.

    Examples
    --------
    >>> import rfcheck
    >>> (witness,) = rfcheck.check(rfcheck.UCBVI(scale=0), ["optimism"], fail_fast=True).witnesses
    >>> rfcheck.replay(witness, "ucbvi").verdict
    'holds'
    """
    stored = cast(AnyWitness, witness) if isinstance(witness, Witness) else Witness.load(witness)
    with using(workers):
        return replay_witness(stored, algorithm)
