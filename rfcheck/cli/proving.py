"""`rfcheck prove`."""

from typing import Annotated

import typer
from typer import Option

from rfcheck.cli import options
from rfcheck.cli.session import HOLDS, OTHER_VERDICT, showing, working


def prove(
    target: options.Target,
    claim: Annotated[
        list[str] | None, Option(metavar="ID", help="Repeat for more. By default, all that are covered.")
    ] = None,
    S: options.States = None,
    A: options.Actions = None,
    H: options.Stages = None,
    episodes: options.Episodes = None,
    delta: Annotated[float | None, Option(help="With a size: δ, by default 0.1.")] = None,
    epsilon: Annotated[float | None, Option(help="With a size: ε. By default, every ε.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each claim.")] = False,
) -> None:
    """Prove claims about rules for every model of a size, or for all sizes. Exits 0 if proved, and 3 if not."""
    with working():
        from rfcheck.checking.prove import algorithm_to_prove, claims_to_prove, proof_of, size_of

        algorithm = algorithm_to_prove(target)
        size = size_of(algorithm, S, A, H, episodes, delta, epsilon)
        proofs = [proof_of(algorithm, one, size) for one in claims_to_prove(algorithm, claim)]
    with showing():
        for proof in proofs:
            typer.echo(proof.model_dump_json() if as_json else str(proof))
        if size is None and not as_json and any(proof.covered and not proof.proved for proof in proofs):
            typer.echo("Far more can be proved at one size: give --S, --A and --H.")
    raise typer.Exit(HOLDS if all(proofs) else OTHER_VERDICT)


COMMANDS = (prove,)
