"""The command line. A module of this package adds commands by listing functions or Typer groups in `COMMANDS`.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

import gc
import traceback

import typer

from rfcheck.cli import listing
from rfcheck.cli.interrupts import end_if_stuck
from rfcheck.cli.session import BAD_INPUT, INTERRUPTED
from rfcheck.garbage import collect_seldom
from rfcheck.registry import declared

app = typer.Typer(
    help="Check the theory of exploration in tabular episodic MDPs by computation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_everything)
for command in declared("rfcheck.cli", "COMMANDS"):
    if isinstance(command, typer.Typer):
        app.add_typer(command)
    else:
        app.command()(command)


def main() -> None:
    collect_seldom()
    end_if_stuck(INTERRUPTED)
    try:
        app(prog_name="rfcheck")
    except Exception:  # Python's own status would be 1, which means `refuted`
        traceback.print_exc()
        raise SystemExit(BAD_INPUT) from None
    finally:
        gc.freeze()  # spares the exit a last sweep over numba's objects, which takes a third of a second
