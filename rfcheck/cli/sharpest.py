"""`rfcheck sharpest`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from rfcheck.cli import options
from rfcheck.cli.session import HOLDS, INTERRUPTED, OTHER_VERDICT, showing, working


def sharpest(
    target: options.Target,
    constant: Annotated[str | None, Option(metavar="NAME", help="A named constant. By default, scale.")] = None,
    claim: Annotated[str | None, Option(metavar="ID", help="By default, the first that the algorithm makes.")] = None,
    S: options.States = None,
    A: options.Actions = None,
    H: options.Stages = None,
    episodes: options.Episodes = None,
    delta: Annotated[float | None, Option(help="Fixes δ. By default 0.1 at one size, and else every δ ≤ 0.1.")] = None,
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    out: Annotated[Path, Option(metavar="DIR", help="Where the witness goes.")] = Path("rfcheck-out"),
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Bracket the sharpest value of a constant over all models, or those of one size. Exits 3 if none survives."""
    with working():
        from rfcheck.checking.outcome import Interrupted
        from rfcheck.checking.sharpest_constant import sharpest as bracket
        from rfcheck.files import require_writable

        require_writable(out / "witnesses" / "any")
        size: dict[str, Any] = {"S": S, "A": A, "H": H, "episodes": episodes, "delta": delta}
        try:
            found = bracket(target, constant, claim, **size, seed=seed, effort=effort, workers=workers)
            status = OTHER_VERDICT if found.holds_at is None else HOLDS
        except Interrupted as interruption:
            found, status = interruption.outcome, INTERRUPTED
        path = found.witness and found.witness.save_under(out)
    with showing():
        if as_json:
            typer.echo(found.to_json(), nl=False)
        else:
            typer.echo(f"It was interrupted. So far:\n{found}" if status == INTERRUPTED else str(found))
            if path:
                typer.echo(f"Witness: {path}")
    raise typer.Exit(status)


COMMANDS = (sharpest,)
