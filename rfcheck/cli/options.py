"""The options that several commands share."""

from typing import Annotated

from typer import Argument, Option

_TARGET = "A built-in's id, path/file.py:name or package.module:name."
_SPEC = "A file, gym:FrozenLake-v1, or a family such as random:S=3,A=2,H=3,seed=0."

Target = Annotated[str, Argument(help=_TARGET, show_default=False)]
Targets = Annotated[list[str] | None, Argument(help=f"{_TARGET} By default, the built-ins.", show_default=False)]
Model = Annotated[str, Option("--mdp", metavar="SPEC", help=_SPEC, show_default=False)]
Models = Annotated[list[str] | None, Option("--mdp", metavar="SPEC", help=f"Your own model; repeat for more. {_SPEC}")]
Horizon = Annotated[int | None, Option(help="H, for a model that does not fix it.")]
Epsilon = Annotated[float | None, Option(help="ε: the accuracy at which to stop, or to count mistakes.")]
Delta = Annotated[float, Option(help="δ, the probability with which a claim may fail.")]
Episodes = Annotated[float | None, Option(metavar="K", help="The budget of episodes, such as 1e9.")]
States = Annotated[float | None, Option("--S", "--states", metavar="S", help="With A and H: every model of this size.")]
Actions = Annotated[float | None, Option("--A", "--actions", metavar="A")]
Stages = Annotated[int | None, Option("--H", "--horizon", metavar="H")]
Seed = Annotated[int, Option(help="The same seed gives the same results.")]
Effort = Annotated[float, Option(help="A multiplier on every budget of work.")]
Workers = Annotated[int | None, Option(help="How many cores to use. By default, all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the dask cluster at this address.")]
Resume = Annotated[bool, Option("--resume", help="Take up an interrupted job, even of code that runs in Python.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object; progress goes to standard error.")]
