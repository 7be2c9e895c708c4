"""`rfcheck list`."""

import json
from typing import Any

import typer

from rfcheck.cli import options


def list_everything(as_json: options.Json = False) -> None:
    """List the algorithms, the claims, the lemmas, the families of models and the report's sections."""
    from rfcheck.reporting import terminal

    groups = _groups()
    if as_json:
        typer.echo(json.dumps(groups, indent=1))
        return
    screen = terminal.console()
    for group, items in groups.items():
        columns = list(items[0])
        screen.print(terminal.table([group, *columns[1:]], ([_text(item[c]) for c in columns] for item in items)), "")


def _groups() -> dict[str, list[dict[str, Any]]]:
    from rfcheck.algorithms import catalogue as algorithms
    from rfcheck.claims import known_claims as claims
    from rfcheck.mdp.families import FAMILIES
    from rfcheck.reporting.section import sections

    return {
        "algorithms": [
            {"id": id, "description": algorithm.description, "claims": [g.id for g in algorithm.guarantees]}
            for id, algorithm in algorithms.built_ins().items()
        ],
        "claims": [{"id": id, "statement": c.statement, "source": c.source} for id, c in claims.built_ins().items()],
        "lemmas": [
            {"id": id, "statement": lemma.statement, "source": lemma.source, "corrected_by": lemma.corrected_by or ""}
            for id, lemma in claims.lemmas().items()
        ],
        "mdps": [{"id": id, "description": f.description, "options": dict(f.defaults)} for id, f in FAMILIES.items()],
        "sections": [{"id": id, "title": section.title} for id, section in sections().items()],
    }


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={default}" for name, default in value.items())
    return ", ".join(value) if isinstance(value, list) else value
