"""What a check promises about its own running: workers, interrupts, and code that exits or is slow."""

import sys
from pathlib import Path

import pytest
from support.cases import quick_check

import rfcheck
from rfcheck import progress
from rfcheck.algorithms.catalogue import resolve

MODELS = ["random:S=2,A=2,H=2", "random:S=3,A=2,H=3"]


@pytest.mark.parametrize("scale", [1, 0.03])
def test_the_outcome_is_the_same_on_any_number_of_workers(scale):
    one, three = (rfcheck.check(rfcheck.UCBVI(scale=scale), effort=0.03, workers=n) for n in (1, 3))
    assert one.to_json() == three.to_json() and one.witnesses == three.witnesses
    assert one.verdict == ("holds" if scale == 1 else "refuted")


def interrupted(algorithm, is_time, **options):
    def display(items, total, label):
        if is_time(label):
            raise KeyboardInterrupt
        return iter(items)

    with pytest.raises(KeyboardInterrupt) as caught, progress.shown_by(display):
        quick_check(algorithm, ["optimism"], mdps=MODELS, effort=0.01, **options)
    return caught.value


def test_an_interrupted_check_keeps_what_it_had_settled_and_never_holds():
    error = interrupted("ucbvi", lambda label: "S=3" in label)
    assert (error.outcome.verdict, [result.verdict for result in error.outcome.results]) == ("inconclusive", ["holds"])
    assert "S=2,A=2,H=2" in str(error) and "interrupted" in str(error)


def test_an_interrupted_check_saves_the_witnesses_that_it_had(tmp_path):
    outcome = interrupted(rfcheck.UCBVI(scale=0), lambda label: "S=3" in label, out=tmp_path).outcome
    assert outcome.verdict == "refuted" and rfcheck.replay(outcome.refutations[0].witness).verdict == "refuted"


def test_an_interrupt_while_comparing_with_a_baseline_keeps_the_verdicts(tmp_path):
    labels, path = [], tmp_path / "baseline.json"
    quick_check("ucbvi", ["optimism"], mdps=MODELS, effort=0.01, save_baseline=path)

    def is_back_at_the_first_model(label):
        labels.append(label)
        return "S=2" in label and any("S=3" in earlier for earlier in labels)

    outcome = interrupted("ucbvi", is_back_at_the_first_model, baseline=path).outcome
    assert (outcome.verdict, outcome.claims, outcome.drift) == ("inconclusive", {"optimism": "holds"}, None)


@pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
def test_an_exit_in_users_code_is_an_error_and_not_the_end_of_the_caller():
    with pytest.raises(rfcheck.UserCodeError, match="SystemExit"):
        quick_check(rfcheck.Planner(lambda counts, c: sys.exit()), mdps=MODELS[:1])


def test_a_compiled_class_plays_as_many_episodes_as_its_speed_affords():
    agent = resolve(f"{Path(__file__).parents[2] / 'examples' / 'agent.py'}:q_learning")
    first = rfcheck.check(agent, ["optimism"], search=False).results[0]
    assert (first.verdict, first.engine) == ("holds", "exact") and first.episodes >= 30_000
