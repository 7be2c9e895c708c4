"""`rfcheck check` and `rfcheck replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.session import HOLDS, INTERRUPTED, OTHER_VERDICT, REFUTED, showing, working

if TYPE_CHECKING:
    from rfcheck.checking.results import Outcome


def check(
    target: options.Target,
    claim: Annotated[list[str] | None, Option(metavar="ID", help="Check only this claim; repeat for more.")] = None,
    mdp: options.Models = None,
    horizon: options.Horizon = None,
    epsilon: options.Epsilon = None,
    delta: Annotated[float | None, Option(help="δ. By default 0.1, and the search also tries smaller ones.")] = None,
    episodes: options.Episodes = None,
    runs: Annotated[int | None, Option(help="Runs per model. By default, enough to show δ.")] = None,
    engine: Annotated[str | None, Option(help="exact or batched. By default, the finest that is affordable.")] = None,
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    search: Annotated[bool, Option(help="Search for a model that breaks the claims.")] = True,
    quick: Annotated[bool, Option("--quick", help="Only the panel, with shorter runs.")] = False,
    fail_fast: Annotated[bool, Option("--fail-fast", help="End at the first refutation, unshrunk.")] = False,
    critical_scale: Annotated[
        bool, Option("--critical-scale", help="Measure the least bonus that the first model needs.")
    ] = False,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="Flag drift from this baseline.")] = None,
    save_baseline: Annotated[Path | None, Option(metavar="FILE", help="Save the runs as a baseline.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where witnesses go.")] = Path("rfcheck-out"),
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="A row for each model, and what the search tried.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Check an algorithm, a lemma, or all in a file. Exits 0 if it holds, 1 if refuted, 2 on bad input, else 3."""
    budget: Any = episodes  # a float, so that 1e9 can be typed
    try:
        with working():
            outcome = rfcheck.check(
                target,
                claim,
                mdp,
                delta,
                epsilon,
                seed,
                horizon=horizon,
                episodes=budget,
                runs=runs,
                engine=engine,
                effort=effort,
                search=search,
                quick=quick,
                fail_fast=fail_fast,
                critical_scale=critical_scale,
                baseline=baseline,
                save_baseline=save_baseline,
                out=out,
                workers=workers,
                scheduler=scheduler,
                resume=resume,
            )
    except KeyboardInterrupt as interruption:
        if hasattr(interruption, "outcome"):
            _show(interruption.outcome, as_json, verbose)
        raise typer.Exit(INTERRUPTED) from None
    _finish(outcome, as_json, verbose)


def replay(
    witness: Annotated[Path, Argument(help="A witness file from `rfcheck check`.", show_default=False)],
    target: Annotated[str | None, Argument(help="The algorithm to play it with, such as a mended one.")] = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Show a saved counterexample again, or try it on a mended algorithm. Exits as `check` does."""
    with working():
        outcome = rfcheck.replay(witness, target, workers=workers)
    results = [r.but(witness=str(witness)) if r.counterexample else r for r in outcome.results]
    _finish(outcome.but(results=tuple(results)), as_json)


def _show(outcome: "Outcome", as_json: bool, verbose: bool = False) -> None:
    with showing():
        if as_json:
            typer.echo(outcome.to_json(), nl=False)
        else:
            from rfcheck.reporting import terminal

            terminal.show(outcome, terminal.console(), verbose)


def _finish(outcome: "Outcome", as_json: bool, verbose: bool = False) -> None:
    _show(outcome, as_json, verbose)
    if outcome.verdict == "refuted" or outcome.regressed:
        raise typer.Exit(REFUTED)
    raise typer.Exit(HOLDS if outcome.verdict == "holds" else OTHER_VERDICT)


COMMANDS = (check, replay)
