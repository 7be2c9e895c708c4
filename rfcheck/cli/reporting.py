"""`rfcheck report` and `rfcheck census`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import rfcheck
from rfcheck.cli import options
from rfcheck.cli.session import HOLDS, OTHER_VERDICT, REFUTED, showing, working

if TYPE_CHECKING:
    from rfcheck.checking.stored import Record
    from rfcheck.reporting.document import Block


def report(
    targets: options.Targets = None,
    mdp: options.Models = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the report goes.")] = Path("reports"),
    section: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further section; repeat for more. See rfcheck list.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every section.")] = False,
    only: Annotated[bool, Option("--only", help="Leave out the sections that you did not name.")] = False,
    strict: Annotated[bool, Option("--strict", help="Exit with the verdict's status, as check does.")] = False,
    horizon: options.Horizon = None,
    epsilon: options.Epsilon = None,
    delta: Annotated[float | None, Option(help="δ. By default 0.1, and the search also tries smaller ones.")] = None,
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Report how tightly the claims hold, as HTML, Markdown and JSON. Exits 0 if it was written, and 2 if not."""
    with working():
        from rfcheck.reporting.claim_rows import claims_table
        from rfcheck.reporting.document import Paragraph
        from rfcheck.reporting.folder import PAGE
        from rfcheck.reporting.sections import summary
        from rfcheck.reporting.terminal import conclusion

        written = rfcheck.report(
            targets or None,
            out,
            mdps=mdp,
            sections=[*(section or ()), "all"] if everything else section or [],
            only=only,
            horizon=horizon,
            epsilon=epsilon,
            delta=delta,
            seed=seed,
            effort=effort,
            workers=workers,
            scheduler=scheduler,
            resume=resume,
        )
    if isinstance(written, rfcheck.Outcome):
        notes = [Paragraph(note) for note in (*written.notes, conclusion(written))]
        show(written, [claims_table(written, with_sources=True), *notes], as_json, [out / PAGE])
    else:
        if written.replaced is not None:
            typer.echo(f"This replaces an earlier report, which is kept whole in {written.replaced}", err=True)
        shown: list[Block] = [summary.table(written), Paragraph(summary.overview(written))]
        show(written, shown if written.results else [], as_json, [out / PAGE])
    if strict:
        raise typer.Exit({"holds": HOLDS, "refuted": REFUTED}.get(written.verdict, OTHER_VERDICT))


def census(
    target: options.Target,
    claim: Annotated[list[str] | None, Option(metavar="ID", help="Repeat for more. By default, the headline.")] = None,
    models: Annotated[int, Option(help="How many random models to draw.")] = 1000,
    epsilon: options.Epsilon = None,
    episodes: options.Episodes = None,
    delta: options.Delta = 0.1,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Show where an algorithm's bounds are tight, on many random models. Exits 1 if one of them refutes a claim."""
    run: dict[str, Any] = {"epsilon": epsilon, "episodes": episodes, "delta": delta, "seed": seed, "resume": resume}
    with working():
        found = rfcheck.census(target, claim or None, models=models, workers=workers, scheduler=scheduler, **run)
    show(found, found.blocks(), as_json)
    if any(result.verdict == "refuted" for one in found.claims for result in one.results):
        raise typer.Exit(REFUTED)


def show(record: "Record", blocks: Iterable["Block"], as_json: bool, written: Sequence[Path] = ()) -> None:
    from rfcheck.reporting import display, terminal

    with showing():
        if as_json:
            typer.echo(record.to_json(), nl=False)
            return
        display.show(blocks, terminal.console())
        if written:
            typer.echo(f"Wrote {', '.join(map(str, written))}")


COMMANDS = (report, census)
