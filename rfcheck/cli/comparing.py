"""`rfcheck compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.reporting import show
from rfcheck.cli.session import working
from rfcheck.files import require_writable, write_atomically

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
        if paths:
            from rfcheck.reporting.svg import file_of

            texts = found.to_json(), found.to_csv(), found.to_latex()
            contents = [*(text.encode() for text in texts), *(file_of(found.plot(), kind) for kind in ("svg", "pdf"))]
            for path, content in zip(paths, contents, strict=True):
                write_atomically(path, content)
    show(found, found.blocks(), as_json, paths)


COMMANDS = (compare,)
