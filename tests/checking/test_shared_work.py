"""Work that a check saves must change no run."""

from dataclasses import replace

import pytest
from support.cases import case_of

import rfcheck
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.checking.playing import play_run
from rfcheck.checking.run_experiment import RunExperiment, sample_of
from rfcheck.claims.monitor import Detail
from rfcheck.engine.executor import using
from rfcheck.engine.simulation import Simulation
from rfcheck.judge.budget import Budget, Work
from rfcheck.judge.decide import confirm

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
    afresh = [play_run(cases, index, Detail.SLACK) for index in range(6)]
    assert not restarts
    with using(1):
        assert repr([play_run(cases, index, Detail.SLACK) for index in range(6)]) == repr(afresh)
    assert restarts == [3, 4, 5] and len(set(map(repr, afresh))) > 1


def test_a_rule_that_draws_noise_is_never_restarted():
    simulation = Simulation(
        rfcheck.RLSVI(), (case := case_of(rfcheck.UCBVI(), "optimism", MODEL)).mdp, replace(case.settings, episodes=10)
    )
    assert not simulation.remember_start()


def test_a_whole_search_of_several_claims_is_the_same_on_any_number_of_workers():
    one, two = (rfcheck.check("bpi-ucbvi", effort=0.1, workers=n) for n in (1, 2))
    assert one.to_json() == two.to_json() and len(one.searches) >= 3


@pytest.mark.parametrize(("scale", "verdict"), [(0.0, "refuted"), (1.0, "inconclusive")])
def test_a_candidate_refutes_only_by_fresh_runs(scale, verdict):
    """Both are handed the runs of the broken one."""

    def case(scale):
        return case_of(rfcheck.UCBVI(scale=scale), "optimism", "random:S=2,A=2,H=2", "batched", eta=0.3, episodes=10**9)

    candidate = replace(sample_of(case(0.0), 16), experiment=RunExperiment(case(scale)))
    judgement = confirm(candidate, Budget(0, Work(1e8, 1e9, 1e9)))
    assert judgement.verdict == verdict
    if verdict == "refuted":
        assert judgement.sample.experiment.eta == 0 and judgement.sample.seed != candidate.seed
