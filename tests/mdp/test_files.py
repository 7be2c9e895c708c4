import gc
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.io import savemat
from support.models import assert_identical, original_value

from rfcheck import MDP, InputError, resolve
from rfcheck.mdp import limits
from rfcheck.mdp.json_form import from_json_dict, to_json_dict
from rfcheck.mdp.parts import Origin
from rfcheck.strategies import mdps

SAMPLES = Path(__file__).parent / "samples"
PLAIN = {"P": [[[0, 1], [1, 0]], [[0, 1], [0, 1]]], "R": [[0, 1], [5, 0]]}


def write(path, entries):
    if path.suffix == ".json":
        path.write_text(json.dumps(entries))
    else:
        np.savez(path, **entries)
    return path


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_version_1_stays_readable(suffix):
    mdp = MDP.load(SAMPLES / f"version1{suffix}")
    first, second = [[[0.25, 0.75], [1, 0]], [[0, 1], [0.5, 0.5]]], [[[0.1, 0.9], [0, 1]], [[1, 0], [1 / 3, 2 / 3]]]
    assert mdp.transitions.tolist() == [first, second]
    assert mdp.rewards.tolist() == [[[0, 0.5], [1, 0.25]], [[0.1, 0.2], [0.3, 0.4]]]
    assert (mdp.start.tolist(), mdp.noisy_rewards) == ([0.125, 0.875], True)
    assert mdp.origin == Origin("sample", ("A note.",), 4, -2, ("low", "hôh"), ("wait", "go"), -1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(mdps(random_start=True))
def test_the_json_form_changes_no_bit(mdp):
    assert_identical(from_json_dict(json.loads(json.dumps(to_json_dict(mdp), allow_nan=False))), mdp)


@pytest.mark.parametrize("name", ["model.json", "MODEL.NPZ"])
def test_saving_changes_no_bit_and_leaves_one_file(tmp_path, name):
    thirds = MDP(np.full((2, 3, 1, 3), 1 / 3, np.float32))
    for mdp in (resolve("random:S=9,alpha=0.01"), thirds, MDP.load(SAMPLES / "machine.csv", 5)):
        mdp.save(tmp_path / name)
        assert_identical(MDP.load(tmp_path / name), mdp)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_json_form_grows_with_the_transitions_alone():
    assert len(json.dumps(to_json_dict(resolve("chain:S=1000,H=1000")))) < 100 * 1000


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = write(tmp_path / "model.json", PLAIN)
    monkeypatch.setattr(limits, "MOST_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        resolve("chain").save(path)
    assert (json.loads(path.read_text()), list(tmp_path.iterdir())) == (PLAIN, [path])


@pytest.mark.parametrize("name", ["model.csv", "no/folder/model.npz"])
def test_a_bad_place_to_save_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        resolve("chain").save(tmp_path / name)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_plain_arrays_take_their_options_from_the_file_or_the_spec(tmp_path, suffix):
    options = {"layout": "sas", "H": 3, "state_names": ["a", "b"], "initial_state": "b", "gamma": 0.9}
    full = MDP.load(write(tmp_path / f"full{suffix}", PLAIN | options))
    assert original_value(full) == 15
    assert "Not read: 'gamma'." in full.origin.notes
    bare = write(tmp_path / f"bare{suffix}", PLAIN)
    assert original_value(resolve(f"{bare}:layout=sas", 3)) == 10
    assert original_value(resolve(f"{bare}:layout=ass,start=1,H=2")) == 6
    with pytest.raises(InputError, match=f"bare{suffix}: Name the order"):
        resolve(bare, 3)


def test_a_saved_model_takes_another_start_and_horizon(tmp_path):
    resolve("chain:S=3,slip=0").save(tmp_path / "chain.npz")
    assert original_value(resolve(f"{tmp_path}/chain.npz:start=2", 9)) == 9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "version 2; this rfcheck reads up to 1"),
        ({"format": "other"}, "not a saved model"),
        ({"reward": []}, "Did you mean 'rewards'"),
        ({"S": 10**9}, "past the limit"),
        ({"S": 2}, r"successors\[0\] must be a list"),
        ({"successors": [[[[[1, 1.0]]]]]}, r"next states\[0\] is 1"),
        (
            {"successors": [[[[[0, 1.5], [0, -0.5]]]]]},
            r"successors\[0\]\[0\]\[0\]\[1\]\[1\]: .*greater than or equal to 0",
        ),
        ({"successors": [[[[0, 1.0]]]]}, r"successors\[0\]\[0\]\[0\]\[0\]: .*tuple"),
        ({"successors": None}, "successors: .*list"),
        ({"state_names": ["a", "b"]}, "2 state names for 1"),
        ({"reward_scale": 0}, "reward_scale: .*greater than 0"),
        ({"noisy_rewards": "no"}, "noisy_rewards: .*boolean"),
    ],
)
def test_a_damaged_saved_model_is_refused(tmp_path, changes, message):
    path = write(tmp_path / "model.json", to_json_dict(resolve("random:S=1,A=1,H=1")) | changes)
    with pytest.raises(InputError, match=f"model.json: .*{message}"):
        MDP.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offsets": np.arange(3)}, "do not fit"),
        ({"probabilities": np.ones(2)}, "do not fit"),
        ({"states": np.full(12, 2)}, r"states\[0\] is 2"),
        ({"format": np.zeros(2)}, "not a saved model"),
        ({"rfcheck_header": "[]"}, "one JSON object"),
        ({"rewards": np.array([{}])}, "pickled objects, which are never loaded"),
    ],
)
def test_a_damaged_saved_archive_is_refused(tmp_path, changes, message):
    with np.load(SAMPLES / "version1.npz") as arrays, pytest.raises(InputError, match=message):
        MDP.load(write(tmp_path / "model.npz", dict(arrays) | changes))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b"", "not valid JSON"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.json", b'{"P": 1, "P": 2}', "appears twice"),
        ("a.json", b'{"P": [[[[1]]]], "rewads": [0]}', "Rename it to 'rewards'"),
        ("a.json", b'{"model": {}}', "no entry named 'transitions'"),
        ("a.json", (SAMPLES / "version1.npz").read_bytes(), "not (text|valid JSON)"),
        ("a.json", b'{"P": [[["1,5/x"]]]}', "In transitions, '1,5/x' is not a number"),
        ("a.mat", b"# Created by Octave" * 20, "not a readable MATLAB file"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "'-v7'"),
        ("a.xlsx", b"", "Save a spreadsheet as CSV"),
        ("a.npz", b"not an archive", "not a readable .npz"),
        ("a.npz", (SAMPLES / "version1.npz").read_bytes()[:500], "not a readable .npz"),
        ("a.pkl", b"", "must end in"),
        ("a.json", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        MDP.load(tmp_path / name)
    assert gc.isenabled()


def test_an_array_that_claims_terabytes_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("P.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(InputError, match="not a readable"):
        MDP.load(tmp_path / "a.npz")


@pytest.mark.parametrize(("limit", "suffix"), [("MOST_TEXT_BYTES", "json"), ("MOST_ARCHIVE_BYTES", "npz")])
def test_a_file_past_the_limit_is_refused(monkeypatch, limit, suffix):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(InputError, match="past the limit of 100"):
        MDP.load(SAMPLES / f"version1.{suffix}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_json_may_be_in_any_usual_encoding_and_hold_numbers_as_texts(tmp_path, encoding):
    P = [[["1/4", "75%"], [0, 0]], [[0.33, 0.67], [0, 1]]]
    entries = {"P": P, "R": [[1, "-inf"], [0, 0]], "layout": "sas", "states": ["café", "thé"], "actions": 2}
    (tmp_path / "a.json").write_bytes(json.dumps(entries, ensure_ascii=False).encode(encoding))
    mdp = MDP.load(tmp_path / "a.json", 2)
    assert mdp.transitions[0, 0].tolist() == [[0.25, 0.75]] * 2
    assert mdp.origin.state_names[0].startswith("caf")


@pytest.mark.parametrize("entries", [{"T": [[[1]]]}, {"P": [[[1]]], "T": 1000}])
def test_t_holds_the_transitions_unless_p_does(tmp_path, entries):
    np.savez(tmp_path / "model.npz", R=[[0.5]], **entries)
    savemat(tmp_path / "model.mat", entries | {"R": [[0.5]]})
    assert [MDP.load(path, 3, layout="sas").rewards.sum() for path in tmp_path.iterdir()] == [1.5, 1.5]


def test_terminal_states_come_from_the_file_or_the_spec(tmp_path):
    path = write(tmp_path / "a.json", PLAIN | {"layout": "sas", "states": ["a", "b"], "terminal": ["b"]})
    assert original_value(resolve(path, 9)) == 7 + 5
    assert original_value(resolve(f"{path}:terminal=a+b", 9)) == 1


def test_names_survive_every_change_of_a_model():
    mdp = MDP.load(SAMPLES / "machine.csv", 3, start=[0.5, 0.5, 0], terminal="worn")
    changed = mdp.with_horizon(4).with_fixed_start()
    changed = from_json_dict(to_json_dict(changed.with_rewards(changed.rewards / 2).renamed("other")))
    assert changed.origin.state_names == ("new", "worn", "broken", "(sink)", "(start)")
    assert changed.origin.action_names == ("run", "repair")


def test_saving_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "link.json").symlink_to(write(tmp_path / "model.json", PLAIN))
    resolve("chain").save(tmp_path / "link.json")
    assert_identical(MDP.load(tmp_path / "model.json"), resolve("chain"))
