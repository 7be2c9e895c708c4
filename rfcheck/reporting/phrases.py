"""Phrases and table rows that several sections share."""

from collections.abc import Iterable, Mapping
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.results import Result
from rfcheck.claims import known_claims
from rfcheck.judge.verdicts import PRECEDENCE
from rfcheck.reporting import wording

HEADLINE_CLAIMS = ("optimism", "regret", "value-error", "pac", "stopping-time")
RESULT_COLUMNS = ("verdict", "coverage [99%], or mean", "slack", "model", "run on")


def headline_claims(algorithm: Algorithm) -> list[str]:
    """The main theorems among its claims, with any that a user wrote; all of them if it has neither."""
    claims = [guarantee.id for guarantee in algorithm.guarantees]
    return [claim for claim in claims if claim in HEADLINE_CLAIMS or claim not in known_claims.built_ins()] or claims


def listed(words: Iterable[str]) -> str:
    """a, b and c."""
    *first, last = list(words) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def tally(verdicts: Mapping[Any, int]) -> str:
    """1 is refuted and 3 hold."""

    def phrase(verdict: str, count: int) -> str:
        if verdict in ("holds", "diverges"):
            return f"{count} {verdict if count == 1 else verdict[:-1]}"
        return f"{count} {'is' if count == 1 else 'are'} {verdict}"

    return listed(phrase(verdict, verdicts[verdict]) for verdict in PRECEDENCE if verdicts.get(verdict))


def engines(records: Iterable[Any]) -> str:
    """The engines and values of η behind some records, in words."""
    records = list(records)
    etas = sorted({record.eta for record in records if record.eta is not None})
    names = sorted({f"the {record.engine} engine" for record in records if record.engine and record.eta is None})
    return listed([*names, *([f"the batched engine at η = {wording.interval((etas[0], etas[-1]))}"] if etas else [])])


def result_cells(result: Result, reward_scale: float = 1.0) -> tuple[str, ...]:
    """The cells under `RESULT_COLUMNS`. `reward_scale` puts a regret into its model's own units."""
    if result.claim == "regret" and result.mean is not None and result.bound is not None:
        result = result.but(mean=result.mean * reward_scale, bound=result.bound * reward_scale)
    return result.verdict, wording.coverage(result), wording.slack(result), result.mdp, wording.run_on(result)
