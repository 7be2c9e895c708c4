"""Whether a variant of RF-Express can be horizon-free when rewards total at most 1, with SSTP beside the variants."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.horizon_free import CONTROL, VARIANTS
from rfcheck.algorithms.sstp import SSTP
from rfcheck.checking.check import run_check
from rfcheck.checking.playing import play_run
from rfcheck.checking.prove import ProofOutcome, prove
from rfcheck.checking.rates import fitted_rates
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.engine.settings import Settings
from rfcheck.judge import thresholds
from rfcheck.judge.growth import fit_exponent
from rfcheck.mdp.model import MDP
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.wording import NOTHING, number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

HORIZONS = (4, 8, 16, 32, 64, 128, 256)
_FITTED = 4  # the longest horizons
_EPSILON, _RUNS = 0.25, 3  # of SSTP
_EFFORT_OF_A_SWEEP = 10  # it takes this much to reach H = 256
_SSTP = SSTP()


def models(H: int) -> tuple[MDP, MDP]:
    """Pooling gains nothing at a state that is met once an episode. Errors add up at one that leaks at every step."""

    def model(name: str, rate: float) -> MDP:
        start = [[1 - rate, rate / 2, rate / 2], [1 - rate, rate / 4, 3 * rate / 4]]
        return MDP([[start, [[0.0, 1.0, 0.0]] * 2, [[0.0, 0.0, 1.0]] * 2]] * H, name=name)

    return model("fork", 1.0), model("leak", 1 / H)


class Growth(Record):
    algorithm: str
    mdp: str
    horizons: tuple[int, ...]
    episodes: tuple[float, ...]  # the geometric mean over runs
    power: float
    interval: tuple[float, float]


class HorizonFree(Record):
    proofs: tuple[ProofOutcome, ...] = ()  # of the certificates
    results: tuple[Result, ...] = ()  # of the control's check
    growths: tuple[Growth, ...] = ()


def check_the_control(scope: Scope) -> HorizonFree:
    request = Request(CONTROL, scope.delta, seed=scope.seed, effort=scope.effort)
    outcome = run_check(request, claims_made(CONTROL, ["value-error"]))
    return HorizonFree(proofs=(prove(CONTROL, "value-error"),), results=outcome.results)


def measure_variant(scope: Scope, index: int) -> HorizonFree:
    """The proof of its certificate, and its stopping time on the worst model that the search finds at each H."""
    algorithm, effort = VARIANTS[index], _EFFORT_OF_A_SWEEP * max(scope.effort, 0.3)
    (rate,) = fitted_rates(algorithm, variables=["H"], delta=scope.delta, seed=scope.seed, effort=effort)
    found = HorizonFree(proofs=(prove(algorithm, "value-error"),))
    if rate.exponent is None or rate.interval is None:
        return found
    fit: dict[str, Any] = {
        "horizons": rate.values,
        "episodes": rate.costs,
        "power": rate.exponent,
        "interval": rate.interval,
    }
    return found.but(growths=(Growth(algorithm=algorithm.name, mdp="the worst found", **fit),))


def measure_sstp(scope: Scope, model: int) -> HorizonFree:
    """The episodes that it needs: its phases are as long as a formula says, so they are shortened until it fails."""
    horizons = HORIZONS if scope.effort >= 1 else HORIZONS[:_FITTED]
    episodes = [[fewest_episodes(models(H)[model], scope, run) for run in range(_RUNS)] for H in horizons]
    logs = np.log(np.maximum(episodes, 1))
    power, interval = fit_exponent(np.array(horizons[-_FITTED:], float), logs[-_FITTED:])
    fit = {"episodes": np.exp(logs.mean(axis=1)).tolist(), "power": power, "interval": interval}
    return HorizonFree(growths=(Growth(algorithm="sstp", mdp=models(1)[model].name, horizons=horizons, **fit),))


def fewest_episodes(mdp: MDP, scope: Scope, index: int) -> int:
    """Of the run with the shortest phases, to within 19%, whose data set meets SSTP's condition."""
    length, step = 2.0**-8, 4.0
    while True:
        run = _play(_SSTP.with_constants(length=length * step), mdp, scope, index)
        if run.finding != "satisfied":
            length *= step
        elif step < 1.2:
            return run.episodes
        else:
            step **= 0.5


def _play(algorithm: Algorithm, mdp: MDP, scope: Scope, index: int) -> Measurement:
    (claim,) = claims_made(algorithm, ["dataset-condition"])
    settings = Settings("exact", scope.delta, scope.seed, epsilon=_EPSILON * (1 + index / 25))
    return play_run([Case(algorithm, claim, mdp, settings)], index, Detail.VERDICT)[0]


def tasks(scope: Scope) -> Iterator[SectionTask]:
    yield from (SectionTask(12, partial(measure_variant, scope, index)) for index in range(len(VARIANTS)))
    yield SectionTask(5, partial(check_the_control, scope))
    yield from (SectionTask(20, partial(measure_sstp, scope, model)) for model in range(2))


def blocks(report: "Report") -> Iterator[Block]:
    record: HorizonFree = report.sections["horizon-free"]
    yield Paragraph(
        "Can a variant of RF-Express do without H when rewards total at most 1? The certificates are proved, so only "
        "the stopping time is open. It is measured at ε = 0.1, on the worst model of five states that the search finds "
        f"at each H. The power of H comes with its {thresholds.GROWTH_CONFIDENCE:.0%} interval, and a logarithm reads "
        f"as a small power. {CONTROL.name} is a control that should be refuted. sstp is a reconstruction, whose "
        "schedule has three logarithms. Its episodes are the fewest with which its data set meets its condition, at ε "
        f"near {_EPSILON}."
    )
    certificates = {proof.algorithm: "proved for all sizes" if proof else "not proved" for proof in record.proofs}
    certificates |= {result.algorithm: "refuted" for result in record.results if result.verdict == "refuted"}
    rows = [_row(growth, certificates.pop(growth.algorithm, NOTHING)) for growth in record.growths]
    rows += [(name, certificate, *[NOTHING] * 3) for name, certificate in certificates.items()]
    yield Table(("algorithm", "certificate", "model", "power of H", "episodes"), rows)
    yield Figure("horizon-free", "Episodes against the horizon. A flat line is horizon-free.", partial(_draw, record))


def _row(growth: Growth, certificate: str) -> tuple[str, ...]:
    power = f"{growth.power:.2f} ({growth.interval[0]:.2f} to {growth.interval[1]:.2f})"
    return (
        growth.algorithm,
        certificate,
        growth.mdp,
        power,
        f"{number(growth.episodes[-1])} at H = {growth.horizons[-1]}",
    )


def _draw(record: HorizonFree, canvas: Canvas) -> None:
    axes = canvas.subplots()
    for growth in record.growths:
        label = f"sstp on {growth.mdp}" if growth.algorithm == "sstp" else growth.algorithm
        axes.loglog(growth.horizons, growth.episodes, "o-", markersize=3, label=label)
    axes.set(xlabel="H", ylabel="episodes", xticks=HORIZONS, xticklabels=HORIZONS)
    axes.minorticks_off()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


SECTIONS = (Section(id="horizon-free", title="Horizon-free exploration", position=66, tasks=tasks, blocks=blocks),)
