"""A report goes into its folder whole or not at all, and leaves the user's files alone."""

import json
import os

import pytest
from support.reports import contents

from rfcheck import InputError
from rfcheck.files import write_atomically
from rfcheck.reporting.folder import install, require_room
from rfcheck.reporting.svg import MARK


def publish(folder, edition, figures, then=lambda: None):
    names = [f"figures/{name}.svg" for name in figures]

    def write(draft):
        for name in ("index.html", "report.md", *names):
            write_atomically(draft / name, f"{MARK} {edition}".encode())
        write_atomically(draft / "report.json", json.dumps({"format": MARK, "figures": names}).encode())
        then()

    return install(folder, write)


def test_a_new_report_keeps_the_old_one_whole_with_its_edits(tmp_path):
    publish(tmp_path, "old", ["kept", "dropped", "redrawn"])
    (tmp_path / "report.md").write_text(f"{MARK} old, with two hours of notes")
    old = {name: content for name, content in contents(tmp_path).items() if "redrawn" not in name}
    own = {
        "notes.txt": b"mine",
        "figures/copy.svg": (tmp_path / "figures/kept.svg").read_bytes(),
        "figures/redrawn.svg": b"mine now",
        "witnesses/earlier.json": b"{}",
    }
    for name, content in own.items():
        write_atomically(tmp_path / name, content)
    assert publish(tmp_path, "new", ["kept"]) == tmp_path / "earlier/1"
    assert contents(tmp_path / "earlier/1") == old
    after = {name: content for name, content in contents(tmp_path).items() if not name.startswith("earlier/")}
    assert set(after) == {*own, "index.html", "report.md", "report.json", "figures/kept.svg"}
    assert all(after[name] == content for name, content in own.items())
    assert after["figures/kept.svg"].endswith(b"new")


def test_the_same_report_again_keeps_no_copy_and_each_other_one_keeps_its_own(tmp_path):
    kept = [publish(tmp_path, edition, ["a"]) for edition in ("one", "one", "two", "three")]
    assert kept == [None, None, tmp_path / "earlier/1", tmp_path / "earlier/2"]
    assert [(folder / "index.html").read_text() for folder in kept[2:]] == [f"{MARK} one", f"{MARK} two"]


def test_a_failure_while_drafting_changes_nothing(tmp_path):
    publish(tmp_path, "old", ["a"])
    before = contents(tmp_path)
    with pytest.raises(ZeroDivisionError):
        publish(tmp_path, "new", ["b"], then=lambda: 1 / 0)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("moves", range(5))
@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)])
def test_a_failure_between_any_two_files_restores_the_old_report(tmp_path, monkeypatch, moves, fault, raised):
    publish(tmp_path, "old", ["a", "b"])
    before, replace, outcomes = contents(tmp_path), os.replace, iter([None] * moves + [fault])

    def failing(source, target):
        if next(outcomes, None):
            raise fault
        replace(source, target)

    with pytest.raises(raised):
        publish(tmp_path, "new", ["a", "c"], then=lambda: monkeypatch.setattr(os, "replace", failing))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["index.html", "report.md", "report.json", "figures"])
def test_a_file_of_the_users_in_the_way_is_refused_beforehand(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        require_room(tmp_path)


def test_a_figure_of_the_users_in_the_way_is_kept(tmp_path):
    write_atomically(tmp_path / "figures/a.svg", b"mine")
    assert contents(publish(tmp_path, "new", ["a"])) == {"figures/a.svg": b"mine"}
