"""Work that a check saves must change no run: restarts, shared extremes, and margins that are computed ahead."""

import threading
from dataclasses import replace

import pytest
from support.cases import case_of

import rfcheck
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.checking import confirming, trials
from rfcheck.checking.request import Request
from rfcheck.checking.search import explore
from rfcheck.checking.search.groundwork import Groundwork
from rfcheck.checking.trials import sample_of, trial
from rfcheck.claims.catalogue import assertions
from rfcheck.claims.claim import Detail
from rfcheck.engine import serialisation
from rfcheck.engine.executor import Ahead, raise_if_cancelled, using
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import true_model_of

MODEL = "garnet:S=3,A=2,H=3,seed=4,stationary=true,noisy=true"


@rfcheck.lemma(failure=0)
def keeps_sums(run):
    run.sums[0] += run.batch * run.l1_error.max()
    return run.sums[0], 20.0


@pytest.mark.parametrize("engine", [{"engine": "exact", "limit": 300}, {"engine": "batched", "eta": 0.5}])
@pytest.mark.parametrize("scale", [1, 1e-4])
@pytest.mark.parametrize(
    ("id", "more"),
    [("ucbvi", ["regret", keeps_sums]), ("rf-express", ["kl-event"]), ("bpi-ucbvi", []), ("mvp", []), ("ucbvi-bf", [])],
)
def test_a_restarted_run_is_the_run_that_is_started_afresh(id, more, scale, engine, monkeypatch):
    algorithm, restarts, restart = built_ins()[id].scaled(scale), [], Simulation.restart
    monkeypatch.setattr(Simulation, "restart", lambda run, index: restarts.append(index) or restart(run, index))
    aim = {"epsilon": 1.0} if algorithm.stops else {"episodes": 10**6}
    claims = [*(guarantee.id for guarantee in algorithm.guarantees), *more]
    first = case_of(algorithm, claims[0], MODEL, **engine, **aim)
    cases = [replace(case_of(algorithm, claim, MODEL, **engine, **aim), mdp=first.mdp) for claim in claims]
    afresh = [trial(cases, index, Detail.SLACK) for index in range(6)]
    assert not restarts
    with using(1):
        assert repr([trial(cases, index, Detail.SLACK) for index in range(6)]) == repr(afresh)
    assert restarts == [3, 4, 5] and len(set(map(repr, afresh))) > 1


def test_a_rule_that_draws_noise_is_never_restarted():
    simulation = Simulation(
        rfcheck.RLSVI(), (case := case_of(rfcheck.UCBVI(), "optimism", MODEL)).mdp, replace(case.settings, episodes=10)
    )
    assert not simulation.remember_start()


def test_a_later_claim_gets_from_shared_extremes_what_those_runs_show_of_it_alone():
    algorithm = rfcheck.RFExpress(scale=1e-9)
    request, chosen = Request(algorithm, effort=0.1), [a for a in assertions(algorithm) if a.declared]
    groundwork, probe = Groundwork(request, chosen), explore.Probe("fan", {"width": 7, "A": 2, "safe": True})
    search = explore._Search(request, chosen[0], 1.0, groundwork, may_move=False, shrink=False)
    search.sweep([probe])
    shared = groundwork.take("pac", probe)
    assert shared.case.claim.id == "pac" and shared.runs == 2
    assert shared.measurements == sample_of(shared.case, 2, Detail.PROBE).measurements


def test_a_claim_whose_runs_differ_shares_none():
    algorithm = rfcheck.RFExpress()
    request, chosen = Request(algorithm), [a for a in assertions(algorithm) if a.declared]
    cut_short = explore.Probe("forks", {"H": 3}, episodes=100)  # only a claim about every episode is cut short
    assert len(Groundwork(request, chosen).shared(cut_short, cut_short.case(request, chosen[0]))) == 1


def test_a_whole_search_of_several_claims_is_the_same_on_any_number_of_workers():
    one, two = (rfcheck.check("rf-express", effort=0.1, critical_scale=False, workers=n) for n in (1, 2))
    assert one.to_json() == two.to_json() and len(one.searches) == 3


@pytest.mark.parametrize(("is_one_job", "evaluations"), [(True, 1), (False, 2)])
def test_a_worker_keeps_what_it_worked_out_for_the_rest_of_the_job_and_no_longer(is_one_job, evaluations):
    mdp, tasks = rfcheck.resolve(MODEL), []
    for _ in range(1 if is_one_job else 2):
        with using(1):
            tasks += serialisation.pack_tasks(true_model_and_job_state, [(mdp,)] * (2 if is_one_job else 1))
    found = [serialisation.run_packed(task) for task in tasks]
    assert len({id(model) for model, _ in found}) == len({id(state) for _, state in found}) == evaluations


def true_model_and_job_state(mdp):
    return true_model_of(mdp), trials._spare(0)


def test_work_begun_ahead_ends_with_its_job_and_its_error_waits_for_the_caller():
    begun = threading.Event()

    def endless():
        while True:
            begun.set()
            raise_if_cancelled()

    with using(2):
        failing = Ahead(lambda: 1 / 0, may_thread=True)
        Ahead(endless, may_thread=True)
        assert begun.wait(60)
        with pytest.raises(ZeroDivisionError):
            failing.result()


@pytest.mark.parametrize(("scale", "is_refuted"), [(0.0, True), (1.0, False)])
def test_early_violations_refute_only_on_fresh_runs(scale, is_refuted):
    """Both get the suspicion that the broken one raised."""
    batched = {"engine": "batched", "eta": 0.3, "episodes": 10**9}
    suspect = sample_of(case_of(rfcheck.UCBVI(scale=0.0), "optimism", "random:S=2,A=2,H=2", **batched), 16)
    suspect.case = replace(suspect.case, algorithm=rfcheck.UCBVI(scale=scale))
    fresh = confirming._by_early_violations(Request(suspect.case.algorithm), suspect, 1e12, 1e9)
    assert (fresh is not None) == is_refuted
    if is_refuted:
        assert fresh.case.settings.engine == "exact" and fresh.case.settings.seed != suspect.case.settings.seed
