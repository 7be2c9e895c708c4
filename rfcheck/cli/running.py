"""`rfcheck run`."""

from typing import Annotated, Any

import typer
from typer import Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.session import showing, working


def run(
    target: options.Target,
    mdp: options.Model,
    episodes: options.Episodes = None,
    horizon: options.Horizon = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = 0.1,
    runs: Annotated[int, Option(help="How many independent runs.")] = 1,
    engine: Annotated[str, Option(help="auto, exact, batched or reference.")] = "auto",
    eta: Annotated[float, Option(help="The share by which a count may grow in one batch.")] = 0.01,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Run an algorithm, with no verdict."""
    from rfcheck.checking.run_summary import summary_of
    from rfcheck.reporting import terminal

    budget: Any = episodes  # a float, so that 1e9 can be typed
    with working():
        played = rfcheck.run(
            target,
            mdp,
            budget,
            epsilon,
            delta,
            runs,
            seed,
            engine,
            workers,
            eta=eta,
            horizon=horizon,
            scheduler=scheduler,
            resume=resume,
        )
        summary = summary_of(played)
    with showing():
        if as_json:
            typer.echo(summary.to_json(), nl=False)
        else:
            terminal.show_runs(summary, terminal.console())


COMMANDS = (run,)
