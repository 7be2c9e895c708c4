import json
import math
import re
from pathlib import Path

import pytest
from support.cases import quick_check
from support.stored_checks import hoeffding, pinsker, root_k, unbiased

import rfcheck
from rfcheck.checking.baselines import Baseline
from rfcheck.checking.run_summary import RunSummary
from rfcheck.checking.sharpest_constant import Sharpest
from rfcheck.lemmas import Count
from rfcheck.reporting.comparison import Comparison
from rfcheck.reporting.counterexample import describe
from rfcheck.reporting.sections.slack_census import Census

STORED = Path(__file__).parents[1] / "data" / "formats"
NO_BONUS, HASTY = rfcheck.UCBVI(scale=0), rfcheck.RFExpress(scale=1e-8)
MODELS = ["random:S=2,A=2,H=2", "random:S=3,A=2,H=3"]


@pytest.fixture(
    scope="module", params=[(NO_BONUS, "optimism"), (HASTY, "value-error"), (HASTY, "pac")], ids=lambda p: p[1]
)
def refuted(request, tmp_path_factory):
    algorithm, claim = request.param
    outcome = rfcheck.check(algorithm, [claim], out=tmp_path_factory.mktemp("out"))
    return algorithm, Path(outcome.refutations[0].witness)


def test_replay_meets_the_same_first_violation(refuted):
    algorithm, path = refuted
    stored, (again,) = rfcheck.Witness.load(path), rfcheck.replay(path, algorithm).witnesses
    assert (again.violation, again.failures) == (stored.violation, stored.failures)
    assert re.search(f"after {stored.violation.episode:,} episodes?, at stage", describe(stored))


def test_replay_on_a_mended_variant_holds(refuted):
    algorithm, path = refuted
    assert rfcheck.replay(path, "rf-express" if algorithm.stops else "ucbvi").verdict == "holds"


def edited(path, tmp_path, edit):
    data = json.loads(path.read_text())
    edit(data)
    (tmp_path / "edited.json").write_text(json.dumps(data))
    return tmp_path / "edited.json"


def test_a_witness_alone_is_worked_out_again_and_runs_no_code(refuted, tmp_path):
    (tmp_path / "variant.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    outcome = rfcheck.replay(edited(refuted[1], tmp_path, lambda data: data.update(target=f"{tmp_path}/variant.py:x")))
    assert (outcome.verdict, "agrees" in outcome.notes[0]) == ("refuted", True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data["violation"].update(measured=data["violation"]["measured"] + 0.01), "does not show"),
        (lambda data: data["violation"].update(bound=99.0), "does not show"),
        (lambda data: data.update(format_version=2), "version 2"),
        (lambda data: data.update(format="rfcheck-baseline"), "not an rfcheck-witness"),
        (lambda data: data["settings"].update(delta=7), r"settings\.delta"),
        (lambda data: data.pop("violation"), "violation"),
    ],
)
def test_a_damaged_witness_is_refused_with_the_cause(refuted, tmp_path, edit, message):
    with pytest.raises(rfcheck.InputError, match=message):
        rfcheck.replay(edited(refuted[1], tmp_path, edit))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_witness_saved_by_a_windows_editor_reads_the_same(refuted, tmp_path, encoding):
    (tmp_path / "w.json").write_text(refuted[1].read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert rfcheck.Witness.load(tmp_path / "w.json") == rfcheck.Witness.load(refuted[1])


def test_an_infinite_value_survives_a_witness(tmp_path):
    (result,) = quick_check(rfcheck.UCBVI(lambda c: math.inf), ["widths-valid"], out=tmp_path).refutations
    assert rfcheck.Witness.load(result.witness).violation.measured == math.inf


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "rf-express.json"
    quick_check("rf-express", ["value-error", "pac"], mdps=MODELS, effort=0.02, save_baseline=path)
    return path


def against(baseline, algorithm, **options):
    return quick_check(algorithm, ["value-error", "pac"], mdps=MODELS[:1], effort=0.02, baseline=baseline, **options)


def test_ten_for_fifteen_still_holds_and_is_flagged(baseline):
    outcome = against(baseline, rfcheck.RFExpress(bonus=lambda c: 10 * c.H**2 * c.beta / c.n))
    assert (outcome.verdict, outcome.regressed) == ("holds", True)
    times = [change.after / change.before for change in outcome.drift if change.quantity == "stopping time"]
    assert times == pytest.approx([2 / 3] * 2, rel=0.05)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_built_in_with_another_seed_is_not_flagged(baseline, seed):
    """The false-alarm rate is below 1e-6 a seed."""
    assert against(baseline, "rf-express", seed=seed).drift == ()


def test_drift_in_coverage_slack_and_regret_is_flagged(baseline, tmp_path):
    assert {"coverage", "slack"} <= {change.quantity for change in against(baseline, HASTY).drift}
    options = {"claims": ["regret"], "mdps": MODELS[1:], "effort": 0.02}
    quick_check("ucbvi", **options, save_baseline=tmp_path / "ucbvi.json")
    outcome = quick_check(rfcheck.UCBVI(scale=2, guarantees=["regret"]), **options, baseline=tmp_path / "ucbvi.json")
    assert (outcome.verdict, "regret" in {change.quantity for change in outcome.drift}) == ("holds", True)


def test_a_refuted_variant_does_not_replace_a_baseline(baseline):
    before = baseline.read_bytes()
    assert "No baseline was saved" in quick_check(HASTY, mdps=MODELS[:1], save_baseline=baseline).notes[0]
    assert baseline.read_bytes() == before


def test_a_drifted_run_does_not_replace_the_baseline_that_it_failed_against(baseline):
    before, outcome = baseline.read_bytes(), against(baseline, rfcheck.RFExpress(scale=2), save_baseline=baseline)
    assert outcome.regressed and "has drifted" in outcome.notes[0] and baseline.read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data["entries"][0].update(kept=1000), "cannot have satisfied"),
        (lambda data: data["entries"][0].update(mdp="other"), "but not that model"),
        (lambda data: data["entries"][0]["settings"].update(eta=None, engine="batched"), "do not agree"),
    ],
)
def test_an_edited_baseline_is_refused_with_the_cause(baseline, tmp_path, edit, message):
    with pytest.raises(rfcheck.InputError, match=message):
        against(edited(baseline, tmp_path, edit), "rf-express")


def test_a_baseline_of_another_kind_of_algorithm_is_refused(baseline):
    with pytest.raises(rfcheck.InputError, match="none of the cases"):
        rfcheck.check("ucbvi", baseline=baseline)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.name)
def test_each_released_format_opens_whole(path):
    """These files were written by earlier code, and are never regenerated."""

    def within(old, new):
        if isinstance(old, dict):
            return all(key in new and within(value, new[key]) for key, value in old.items())
        return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new

    kinds = {"baseline": Baseline, "check": rfcheck.Outcome, "run": RunSummary}
    kinds |= {"census": Census, "compare": Comparison, "sharpest": Sharpest}
    kind = kinds.get(path.name.split("-")[0], rfcheck.Witness)
    assert within(json.loads(path.read_bytes()), json.loads(kind.load(path).to_json()))


def test_released_witnesses_and_baselines_still_work():
    assert rfcheck.replay(STORED / "witness-1.json").verdict == "refuted"
    assert rfcheck.replay(STORED / "witness-1.json", HASTY).verdict == "refuted"
    assert against(STORED / "baseline-1.json", "rf-express", seed=1).drift == ()
    assert rfcheck.replay(STORED / "witness-optimism-1.json", NO_BONUS).verdict == "refuted"
    assert rfcheck.replay(STORED / "lemma-1.json").verdict == "refuted"
    options = {"claims": ["optimism", "regret"], "mdps": MODELS[:1], "effort": 0.02, "seed": 1}
    assert quick_check("ucbvi", **options, baseline=STORED / "baseline-ucbvi-1.json").drift == ()


@pytest.mark.parametrize("path", sorted(STORED.glob("lemma-*-2.json")), ids=lambda path: path.name)
def test_each_kind_of_released_witness_replays_with_no_code(path):
    assert rfcheck.replay(path).verdict == "refuted"


def test_each_kind_of_released_witness_replays_on_its_code():
    lemmas = {
        "case": rfcheck.lemma(pinsker).scaled(0.9),
        "sum": rfcheck.lemma(hoeffding).scaled(0.6),
        "crossing": rfcheck.lemma(hoeffding, for_all="n", over={"n": Count(1, 400)}),
        "mean": rfcheck.lemma(unbiased, in_expectation=True).scaled(0.9),
    }
    for kind, lemma in lemmas.items():
        assert rfcheck.replay(STORED / f"lemma-{kind}-2.json", lemma).verdict == "refuted"
    hopeful = rfcheck.UCBVI(guarantees=[root_k(0.01, in_expectation=True)])
    assert "refute the claim again" in rfcheck.replay(STORED / "witness-mean-1.json", hopeful).notes[0]


def test_a_witness_of_a_users_bound_on_a_built_in_is_not_replayed_on_the_published_bound():
    (witness,) = quick_check("ucbvi", [root_k(0.01)], mdps=MODELS[:1], effort=0.02).witnesses
    assert rfcheck.replay(witness).verdict == "refuted"


def test_a_released_witness_of_a_lemma_is_refused_once_its_sides_satisfy_it(tmp_path):
    with pytest.raises(rfcheck.InputError, match="satisfy the lemma"):
        rfcheck.replay(edited(STORED / "lemma-1.json", tmp_path, lambda data: data.update(left=0.1)))


def test_a_check_of_version_1_gets_the_later_fields_empty_and_still_prints(tmp_path):
    old = rfcheck.Outcome.load(STORED / "check-1.json")
    assert (old.format_version, old.scopes, old.unchecked, old.results[0].scope) == (1, {}, (), "")
    assert f"{old.algorithm}: {old.verdict}" in str(old)
    quick_check("ucbvi", ["optimism"], mdps=MODELS[:1], effort=0.02).save(tmp_path / "new.json")
    new = rfcheck.Outcome.load(tmp_path / "new.json")
    assert (new.format_version, list(new.scopes)) == (3, ["optimism"])
