"""A paper's file: the algorithms and lemmas that it defines, and one outcome for them all."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.check import with_saved_witnesses
from rfcheck.checking.outcome import on_interrupt
from rfcheck.checking.results import Outcome, overall_verdict
from rfcheck.claims.claim import Claim
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import InputError, unknown
from rfcheck.progress import track


class Statement(NamedTuple):
    """An algorithm or a lemma, under the name of its variable."""

    variable: str
    subject: Algorithm | Claim
    code: str  # the statement of the file that defines it, after those that it names


class Paper(NamedTuple):
    path: str
    title: str  # the first line of the file's docstring
    statements: list[Statement]


def is_paper(target: object) -> bool:
    return isinstance(target, Path) or (isinstance(target, str) and target.endswith(".py"))


def read_paper(target: Any) -> Paper:
    """Run the file. What it imports, and any name that begins with an underscore, is left out."""
    path = str(target)
    module, source = catalogue.load_place(path), Path(path).read_bytes()
    tree = ast.parse(source)
    definitions = {name: node for node in tree.body for name in _names_bound(node)}
    found = {
        id(value): (name, value)
        for name, value in reversed(vars(module).items())
        if isinstance(value, Algorithm | Claim) and name in definitions and not name.startswith("_")
    }
    lines = decode_source(source).splitlines()
    in_order = sorted(found.values(), key=lambda pair: definitions[pair[0]].lineno)
    statements = [Statement(name, value, _code_of(name, definitions, lines)) for name, value in in_order]
    statements = [one._replace(subject=_named(one)) for one in statements if not _is_a_guarantee(one, statements)]
    if not statements:
        raise InputError(f"{path} defines no algorithm and no lemma. Give each one a name at the top of the file.")
    return Paper(path, (module.__doc__ or Path(path).name).strip().splitlines()[0], statements)


def _names_bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def _code_of(name: str, definitions: dict[str, ast.stmt], lines: list[str]) -> str:
    nodes = [definitions[name]]
    for node in nodes:  # it grows as the helpers are found
        used = (part.id for part in ast.walk(node) if isinstance(part, ast.Name) and part.id in definitions)
        nodes += [helper for helper in dict.fromkeys(map(definitions.get, used)) if helper and helper not in nodes]
    spans = sorted(
        (min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))), node.end_lineno) for node in nodes
    )
    return "\n\n".join("\n".join(lines[first - 1 : last]) for first, last in spans)


def _is_a_guarantee(statement: Statement, statements: list[Statement]) -> bool:
    """Such a lemma is checked with its algorithm."""
    algorithms = (one.subject for one in statements if isinstance(one.subject, Algorithm))
    return any(guarantee.claim is statement.subject for one in algorithms for guarantee in one.guarantees)


def _named(statement: Statement) -> Algorithm | Claim:
    subject = statement.subject
    if isinstance(subject, Algorithm):
        named = catalogue.named(subject, statement.variable)
        # A claim such as optimism is this paper's, wherever rfcheck first took it from.
        cited = (
            replace(one, source=one.source or named.name) if isinstance(one.claim, str) else one
            for one in named.guarantees
        )
        return replace(named, guarantees=tuple(cited))
    if isinstance(subject, RunClaim):
        subject.as_algorithm()  # one that names no algorithm is refused before any work
    return replace(subject, id=statement.variable.replace("_", "-")) if subject.id == "lambda" else subject


def check_paper(
    paper: Paper, wanted: Iterable[Any] | None, folder: Path | None, check: Callable[[Any, Any], Outcome]
) -> Outcome:
    """`check(subject, claims)` checks one statement. `wanted` has the ids of the lemmas and claims to keep to."""
    jobs, done = _jobs(paper, None if wanted is None else list(wanted)), list[Outcome]()
    with on_interrupt(lambda: _merged(paper.path, done)):
        for statement, claims in track(jobs, f"Checking the statements of {paper.path}"):
            outcome = check(statement.subject, claims)
            saved = with_saved_witnesses(outcome, folder, f"{paper.path}:{statement.variable}")
            done.append(saved.but(algorithm=statement.variable))  # two algorithms can share a name
    return _merged(paper.path, done)


def _jobs(paper: Paper, wanted: list[str] | None) -> list[tuple[Statement, list[str] | None]]:
    if wanted is None:
        return [(statement, None) for statement in paper.statements]
    jobs, known = [], set[str]()
    for statement in paper.statements:
        subject = statement.subject
        own = [claim.id for claim in subject.guarantees] if isinstance(subject, Algorithm) else [subject.id]
        known.update(own)
        if chosen := [claim for claim in own if claim in wanted]:
            jobs.append((statement, chosen if isinstance(subject, Algorithm) else None))
    for claim in wanted:
        if claim not in known:
            raise unknown(f"statement of {paper.path}", claim, known)
    return jobs


def _merged(name: str, outcomes: list[Outcome]) -> Outcome:
    """A claim that several algorithms make is told apart as VARIABLE/CLAIM."""
    times = Counter(claim for outcome in outcomes for claim in outcome.claims)
    fields: dict[str, Any] = {"claims": {}, "scopes": {}, "proofs": {}, "results": (), "searches": ()}
    for outcome in outcomes:
        keys = {claim: f"{outcome.algorithm}/{claim}" if times[claim] > 1 else claim for claim in outcome.claims}
        for field in "claims", "scopes", "proofs":
            fields[field] |= {keys[claim]: value for claim, value in getattr(outcome, field).items()}
        for field in "results", "searches":
            fields[field] += tuple(item.but(claim=keys[item.claim]) for item in getattr(outcome, field))
    notes = tuple(dict.fromkeys(note for outcome in outcomes for note in outcome.notes))
    seed, effort = (outcomes[0].seed, outcomes[0].effort) if outcomes else (0, 1.0)
    verdict = overall_verdict(list(fields["results"]))
    return Outcome(algorithm=name, verdict=verdict, seed=seed, effort=effort, notes=notes, **fields)
