"""`rfcheck sharpest`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rfcheck.cli import options
from rfcheck.cli.session import HOLDS, OTHER_VERDICT, working


def sharpest(
    target: options.Target,
    constant: Annotated[str | None, Option(metavar="NAME", help="A named constant. By default, scale.")] = None,
    claim: Annotated[str | None, Option(metavar="ID", help="By default, the first that the algorithm makes.")] = None,
    delta: Annotated[float | None, Option(help="Fixes δ. By default, every δ up to 0.1 is searched.")] = None,
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    out: Annotated[Path, Option(metavar="DIR", help="Where the witness goes.")] = Path("rfcheck-out"),
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Bracket the sharpest value of a constant over all models. Exits 0, or 3 if no value survives the search."""
    with working():
        from rfcheck.checking.sharpest_constant import sharpest as bracket
        from rfcheck.files import require_writable

        require_writable(out / "witnesses" / "any")
        found = bracket(target, constant, claim, delta=delta, seed=seed, effort=effort, workers=workers)
        path = found.witness and found.witness.save_under(out)
    if as_json:
        typer.echo(found.to_json(), nl=False)
    else:
        typer.echo(str(found) + (f"\nWitness: {path}" if path else ""))
    raise typer.Exit(OTHER_VERDICT if found.holds_at is None else HOLDS)


COMMANDS = (sharpest,)
