"""`rfcheck compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.reporting import show
from rfcheck.cli.session import working
from rfcheck.files import require_writable, write_atomically

if TYPE_CHECKING:
    from rfcheck.reporting.comparison import Comparison

_FILES = ("comparison.json", "comparison.csv", "comparison.tex", "comparison.svg", "comparison.pdf")


def compare(
    targets: Annotated[list[str], Argument(help="Built-ins' ids, or path/file.py:name.", show_default=False)],
    mdp: Annotated[list[str], Option(metavar="SPEC", help="A model; repeat for more.", show_default=False)],
    episodes: options.Episodes = None,
    runs: Annotated[int, Option(help="Independent runs of each algorithm on each model.")] = 16,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="Such as regret or true_error; repeat for more.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write comparison.json, .csv, .tex, .svg and .pdf there.")
    ] = None,
    horizon: options.Horizon = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = 0.1,
    engine: Annotated[str, Option(help="auto, exact or batched.")] = "auto",
    eta: Annotated[float, Option(help="The share by which a count may grow in one batch.")] = 0.01,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Set algorithms side by side at one budget, δ and η: regret, error bound, true error and stopping time."""
    paths = [] if out is None else [out / name for name in _FILES]
    with working():
        for path in paths:
            require_writable(path)
        found = rfcheck.compare(
            targets,
            mdp,
            episodes,
            runs=runs,
            epsilon=epsilon,
            delta=delta,
            metrics=metric or None,
            engine=engine,
            eta=eta,
            horizon=horizon,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            resume=resume,
        )
        earlier = None if out is None else _write(found, out)
    if earlier is not None:
        typer.echo(f"The files that were in {out} are now in {earlier}.", err=True)
    show(found, found.blocks(), as_json, paths)


def _write(comparison: "Comparison", folder: Path) -> Path | None:
    """Gives where other files of the same names were put, if there were any."""
    from rfcheck.reporting.folder import install
    from rfcheck.reporting.svg import file_of

    def write(draft: Path) -> None:
        texts = comparison.to_json(), comparison.to_csv(), comparison.to_latex()
        figures = (file_of(comparison.plot(), kind) for kind in ("svg", "pdf"))
        for name, content in zip(_FILES, [*map(str.encode, texts), *figures], strict=True):
            write_atomically(draft / name, content)

    return install(folder, write)


COMMANDS = (compare,)
