"""`rfcheck reproduce`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.reporting import show
from rfcheck.cli.session import working
from rfcheck.files import require_writable, write_atomically

if TYPE_CHECKING:
    from rfcheck.checking.stored import Record
    from rfcheck.reporting.document import Block

app = typer.Typer(name="reproduce", help="Run a published figure again.", no_args_is_help=True, rich_markup_mode=None)

_Out = Annotated[Path, Option(metavar="DIR", help="Where the figures and their numbers go.")]
_Runs = Annotated[int, Option(help="How many independent runs to average.")]
_DEFAULT_OUT = Path("rfcheck-out")


@app.command()
def rooms(
    out: _Out = _DEFAULT_OUT,
    episodes: Annotated[float, Option(metavar="K", help="The episodes of each run.")] = 20_000,
    runs: _Runs = 4,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """States visited and their entropy in 15 rooms, for a 1/n and a 1/√n bonus (Ménard et al., 2021)."""
    from rfcheck.reporting.sections.rooms import blocks

    budget: Any = episodes  # a float, so that 2e4 can be typed
    with working():
        require_writable(out / "rooms.json")
        record = rfcheck.reproduce_rooms(episodes=budget, runs=runs, seed=seed, workers=workers)
        paths = _save(record, blocks(record), out / "rooms.json")
    show(record, blocks(record), as_json, paths)


@app.command()
def double_chain(
    out: _Out = _DEFAULT_OUT,
    runs: _Runs = 4,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """RF-UCRL's published stopping times, beside those of the algorithm in its theorem (Kaufmann et al., 2021)."""
    from rfcheck.reporting.sections.double_chain import blocks

    with working():
        require_writable(out / "double-chain.json")
        record = rfcheck.reproduce_double_chain(runs=runs, seed=seed, workers=workers)
        paths = _save(record, blocks(record), out / "double-chain.json")
    show(record, blocks(record), as_json, paths)


def _save(record: "Record", blocks: Iterable["Block"], path: Path) -> list[Path]:
    from rfcheck.reporting.document import Figure
    from rfcheck.reporting.svg import svg_of

    files = {path.with_name(f"{block.name}.svg"): svg_of(block) for block in blocks if isinstance(block, Figure)}
    files[path] = record.to_json()
    for name, text in files.items():
        write_atomically(name, text.encode())
    return list(files)


COMMANDS = (app,)
