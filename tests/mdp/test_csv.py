import re
from pathlib import Path

import numpy as np
import pytest
from support.models import assert_identical, original_value

from rfcheck import MDP, UCBVI, InputError, check
from rfcheck.judge import thresholds
from rfcheck.reporting.counterexample import describe

CLEAN = (Path(__file__).parent / "samples" / "machine.csv").read_text()
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(text, horizon=2, **options):
        (tmp_path / "model.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return MDP.load(tmp_path / "model.csv", horizon, **options)

    return load


def test_the_sample_has_its_names_notes_and_value(load):
    mdp = load(CLEAN)
    assert (mdp.origin.state_names, mdp.origin.action_names) == (("new", "worn", "broken"), ("run", "repair"))
    assert "first state, 'new'" in mdp.origin.notes[0]
    assert original_value(mdp) == pytest.approx(1250.5 + 0.75 * 1250.5 + 0.25 * -200, abs=thresholds.VALUE)
    assert load(CLEAN, start="worn").start == 1


SAME_MODEL = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Machine model; v2\nstate of 2024, March\n\n" + CLEAN,
    "comment": f"{HEADER}\n# checked\n{BODY}",
    "comments with quotes": f'{HEADER}\n # it said "so\n"# quoted, by Excel",,,,\n{BODY}',
    "commented older header": "# s,a,p,next\n" + CLEAN,
    "comment after a number": CLEAN.replace(",600", ",600 # a guess"),
    "header as NumPy writes it": "# " + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "s1 and s2": "s1,a,s2,p,r\n" + BODY,
    "s0 and s1": "s0,a,s1,p,r\n" + BODY,
    "aligned by spaces": CLEAN.replace(",", "   "),
    "accounts": CLEAN.replace("-1500", '"($1,500.00)"').replace("-200", "200-").replace("600", "600 €"),
    "a dash for 0": CLEAN.replace("broken,1,0", "broken,1, $ -  "),
    "row numbers with no heading": "".join(f"{n or ''} {row}\n" for n, row in enumerate(CLEAN.split())).replace(
        ",", " "
    ),
    "Markdown": "".join(f"| {row} |\n" for row in [HEADER, "---,:-,-:,-,-", *BODY.split()]).replace(",", " | "),
    "full-width digits": CLEAN.replace("0.75", "０．７５"),
    "repeated header": CLEAN.replace("broken,run", f"{HEADER}\nbroken,run"),
    "other headings": "State,ACTION,Next State,Prob.,Reward (EUR)\n" + BODY,
    "short headings": "s,a,s',p,r\n" + BODY,
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands points": EUROPEAN.replace("1250,5", "1.250,5"),
    "thousands spaces": EUROPEAN.replace("1500", "1\xa0500"),
    "percentages and fractions": CLEAN.replace("0.75", "75%").replace("0.25", "1/4"),
    "typographic minus": CLEAN.replace("-", "−"),
    "split row": CLEAN.replace("broken,run,broken,1,0", "broken,run,broken,.5,4\nbroken,run,broken,.5,-4"),
}


@pytest.mark.parametrize("form", SAME_MODEL)
def test_an_ordinary_form_reads_like_the_clean_file(load, form):
    assert_identical(load(SAME_MODEL[form]), load(CLEAN))


NOTED = {
    "Not read, as # comments": f"{HEADER}\n#new,run,new,1,9999\n{BODY}",
    "Not read, for lack": f"{HEADER}\n,,,%,EUR\n{BODY}Total,,,6,\n```",
    "blank reward": CLEAN.replace("broken,1,0", "broken,1,"),
    "thousands separator": CLEAN.replace("1250.5", '"1,250.5"').replace("-1500", '"-1,500"'),
    "percentages": re.sub(r",(1|0\.\d+),", lambda match: f",{float(match[1]) * 100:g},", CLEAN),
    "read as": f"# café crème, déjà vu\n{CLEAN}".encode("cp1252"),
}


@pytest.mark.parametrize("note", NOTED)
def test_a_form_that_needs_a_reading_gives_the_same_model_and_a_note(load, note):
    mdp, clean = load(NOTED[note]), load(CLEAN)
    np.testing.assert_array_equal(mdp.transitions, clean.transitions)
    np.testing.assert_array_equal(mdp.rewards, clean.rewards)
    assert sum(note in text for text in mdp.origin.notes) == 1 == len(mdp.origin.notes) - len(clean.origin.notes)


@pytest.mark.parametrize("third", ["0.33", "0.333333", "33%", "33.3 %", "3.33E-01", "33.3"])
def test_rounded_thirds_are_thirds(load, third):
    mdp = load("s,a,next,p\n" + "".join(f"{s},0,{t},{third}\n" for s in range(3) for t in range(3)))
    np.testing.assert_allclose(mdp.transitions, 1 / 3, rtol=1e-15)


def test_labels_in_exponent_form_are_numbers(load):
    assert load("s,a,next,p\n1.20e+01,0,3.000,1\n3,0,12,1").origin.state_names == ("3", "12")


def test_a_forbidden_action_and_a_terminal_state_are_given_by_the_labels_of_the_file(load):
    text = "s,a,next,p,r\n1,go,2,1,-1\n1,jump,1,0,-inf\n2,go,3,1,-1\n2,jump,3,1,-2"
    assert original_value(load(text, 9, terminal=[3])) == -2
    assert original_value(load(text, 9, terminal={2, 3})) == -2
    assert original_value(load(text, 9, terminal=[1, 3])) == -1


def test_a_stage_needs_rows_only_for_the_states_that_it_can_meet(load):
    text = "h,s,a,next,p,r\n1,root,go,left,0.5,1\n1,root,go,right,0.5,1\n2,left,go,end,1,2\n2,right,go,end,1,4"
    assert original_value(load(text, None)) == 4


@pytest.mark.parametrize("name", ["Toë Témâ-Baçfätä", "€uro", "s₀", "←↑→↓", "łódź", "α"])
def test_a_name_in_utf_8_is_never_read_in_another_encoding(load, name):
    assert load(f"s,a,next,p\n{name},x,{name},1", start=name).origin.state_names == (name,)


@pytest.mark.parametrize("name", ["spät", "año", "élevé", "grøn"])
def test_a_name_keeps_its_letters_in_the_western_code_page(load, name):
    assert load(CLEAN.replace("worn", name).encode("cp1252")).origin.state_names[1] == name


@pytest.mark.parametrize(("name", "page"), [("сломан", "cp1251"), ("故障", "cp932"), ("故障", "gbk")])
def test_one_word_cannot_tell_other_code_pages_apart_so_the_numbers_are_kept_and_the_guess_is_noted(load, name, page):
    mdp = load(CLEAN.replace("worn", name).encode(page))
    np.testing.assert_array_equal(mdp.transitions, load(CLEAN).transitions)
    assert "The text is read as" in mdp.origin.notes[0]


def test_an_accent_is_one_name_however_it_is_composed(load):
    assert load("s,a,next,p\nus\u00e9,x,use\u0301,1").origin.state_names == ("us\u00e9",)


def test_numbers_are_ordered_and_kept_as_names_unless_they_count_from_0(load):
    assert load("s,a,next,p\n1,0,0.0,1\n0,0,1,1").origin.state_names is None
    mdp = load("s,a,next,p\n10,0,2,1\n2,0,2,1", start=10)
    assert (mdp.origin.state_names, mdp.start, mdp.rewards) == (("2", "10"), 1, None)


@pytest.mark.parametrize("first", [0, 1])
def test_a_stage_column_gives_the_horizon(load, first):
    mdp = load(f"stage,s,a,next,p,r\n{first + 1},x,go,x,1,1\n{first},x,go,x,1,0.5", None)
    np.testing.assert_array_equal(mdp.rewards.ravel(), [0.5, 1])
    assert any("stages from 1" in note for note in mdp.origin.notes) == first


def test_a_terminating_transition_ends_the_rewards(load):
    to_the_end = load("s,a,next,p,r,done\nx,go,x,0.5,-1,false\nx,go,end,0.5,-1,TRUE", 3)
    back_to_itself = load("s,a,next,p,r,done\nx,go,x,0.5,-1,0\nx,go,x,0.5,-1,1", 3)
    assert (to_the_end.origin.state_names, back_to_itself.origin.state_names) == (("x", "end"), ("x", "(sink)"))
    assert original_value(to_the_end) == original_value(back_to_itself) == -1.75


@pytest.mark.parametrize(
    ("columns", "cells", "value"), [("r", ("3-", "5-"), -6), ("cost", (3, "inf"), -6), ("cost,r", ("9,1", "0,2"), 4)]
)
def test_costs_are_negative_rewards_unless_there_are_rewards_too(load, columns, cells, value):
    assert original_value(load(f"s,a,next,p,{columns}\n0,0,0,1,{cells[0]}\n0,1,0,1,{cells[1]}\n")) == value


def test_an_unknown_column_is_noted(load):
    assert load("s,a,next,p,comment\nx,go,x,1,fine").origin.notes[0] == "Not read: 'comment'."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No header row"),
        (BODY, "No header row"),
        (HEADER, "no rows under the header"),
        (CLEAN.replace("probability", "chance"), "Line 1 comes nearest, and lacks probability"),
        (CLEAN.replace("reward", "rewrad"), "Rename it to 'reward'"),
        (CLEAN.replace("reward", "prob"), "Both 'probability' and 'prob'"),
        (CLEAN.replace("0.75", "0.7"), "lines 2, 3: .*state 'new', action 'run' sums to 0.95"),
        (CLEAN.replace("0.75", "1.25").replace("0.25", "-0.25"), "line 3: .*probability -0.25"),
        (CLEAN.replace("0.75", "0,75"), "line 2: The row has more cells"),
        (CLEAN.replace("0.75", "NaN"), "line 2: The probability 'NaN' is not a number"),
        (CLEAN.replace("0.75", "3/0"), "line 2: .*divides by zero"),
        (CLEAN.replace(",600", ","), "line 5: The reward '' is empty"),
        (CLEAN.replace("0.75", "0.7400").replace("0.25", "0.2550"), "sums to 0.995, not 1, beyond rounding"),
        ("s,a,next,p\n" + "x,go,x,0.3300\n" * 3, "beyond rounding"),
        ("s,a,next,p,r\nx,go,x,.5,3\nx,go,y,.5,\ny,go,x,.5,4\ny,go,y,.5,", "line 3: .*may repeat the one above"),
        ("s,a,next,p\nx,go,#1,1\n#1,go,x,1", "'#1' has no rows.*is a comment"),
        ("s,a,next,p\nx,go,x,1\n#REF!,go,x,1", "line 3: The state '#REF!' is empty or an error"),
        (CLEAN.replace("-1500", '"-1,500"'), "line 6: The reward '-1,500' is ambiguous"),
        (EUROPEAN.replace("-1500", "-1.500"), "line 6: The reward '-1.500' is ambiguous"),
        ("s;a;next;p;r\nx;go;x;1;1.500", "line 2: The reward '1.500' is ambiguous"),
        (CLEAN.replace("new,run,worn", "new,run,wron"), "line 3: The next state 'wron' has no rows"),
        (CLEAN.replace("new,repair,new,1,-200\n", ""), "state 'new', action 'repair' is missing"),
        (CLEAN.replace("new,run,worn", ",,worn"), "line 3: The state '' is empty"),
        ("stage,s,a,next,p\n0,x,go,y,1\n1,x,go,x,1", "line 2: The next state 'y' has no rows of its own at stage 1"),
        ("stage,s,a,next,p\n0,x,go,x,1\n2,x,go,x,1", "no gap"),
        ("s,a,next,p,done\nx,go,x,1,maybe", "line 2: The terminated 'maybe'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_names_the_file_the_line_and_the_value(load, text, message):
    with pytest.raises(InputError, match=f"model.csv: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"horizon": None}, "needs a horizon"), ({"start": "old"}, "Unknown start state"), ({"layout": "sas"}, "layout")],
)
def test_a_bad_option_is_refused(load, options, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN, **options)


def test_a_counterexample_speaks_of_states_as_the_file_does(load):
    mdp = load("s,a,next,p,r\n1,1,1,0.5,1\n1,1,2,0.5,1\n2,1,1,0.5,0\n2,1,2,0.5,0\n")
    outcome = check(UCBVI(scale=0), ["optimism"], [mdp], episodes=1000, search=False, workers=1)
    assert "state 1: pays 1, goes to 1 (0.5), 2 (0.5)" in describe(outcome.witnesses[0])


@pytest.mark.parametrize("cell", ["1½", "1 ½", "10³", "2⁻¹", "1e³", "3₁", "½²"])
def test_digits_that_would_run_together_are_refused(load, cell):
    with pytest.raises(InputError, match=r"line 2: The reward .* write it as a decimal"):
        load(f"s,a,next,p,r\nx,go,x,1,{cell}")


def test_a_fraction_sign_alone_and_wide_digits_are_read(load):
    assert original_value(load("s,a,next,p,r\nx,go,x,½,１２\nx,go,x,½,１２ # m²")) == 24


def test_a_quoted_name_may_begin_like_a_comment_and_a_bare_one_is_noted(load):
    table = "a,s,next,p,r\nwait,x,x,1,0\n{},x,x,1,5"
    assert original_value(load(table.format('"#2 pump"'))) == 10
    assert "as # comments: line 3" in load(table.format("#2 pump")).origin.notes[0]


@pytest.mark.parametrize("models", [2, 95, 100])
@pytest.mark.parametrize("half", ["0.5", "50"])
def test_several_models_in_one_table_are_refused_by_their_column(load, models, half):
    rows = [f"{s},go,{t},{k},{half}" for k in range(models) for s in "xy" for t in "xy"]
    with pytest.raises(InputError, match="'seed' tells several models apart"):
        load("\n".join(["s,a,next,seed,p", *rows]))


def test_a_hundred_copies_of_a_row_are_not_percentages_and_a_hundred_successors_are(load):
    with pytest.raises(InputError, match="100"):
        load("s,a,next,p" + "\nx,go,x,1" * 100)
    uniform = load("\n".join(["s,a,next,p", *(f"{s},go,{t},1" for s in range(100) for t in range(100))]))
    assert uniform.transitions[0, 0, 0, 0] == pytest.approx(0.01)


def test_an_error_names_an_encoding_that_was_guessed(load):
    with pytest.raises(InputError, match=r"is not a number.*read as cp.*UTF-8"):
        load("s,a,next,p,r\nété,arrêt,été,1,déjà".encode("cp1252"))
