"""The entries of a chain: at the end of real runs, or at cases drawn from a lemma's inputs."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rfcheck.checking.lemmas import point_moves
from rfcheck.checking.lemmas.cases import answer_at
from rfcheck.checking.lemmas.lemma_request import LemmaRequest
from rfcheck.checking.lemmas.outcomes import Rows
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_lemmas import LemmaMonitor
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError

Entries = dict[str, float]


def at_the_end(case: Case, index: int) -> tuple[Entries | None, int]:
    """Of one run, with the episodes that it played."""
    assert case.claim.function is not None
    monitor = LemmaMonitor(case.claim.function, case, Detail.TRACE)
    assert monitor.step is not None
    simulation = Simulation(case.algorithm, case.model(index), case.settings, index, [monitor.step])
    simulation.advance()
    monitor.conclude(simulation)
    return _entries(case.claim.id, monitor.last_answer()), simulation.data.episodes


def at_random_cases(request: LemmaRequest, cases: int) -> Iterator[Entries | None]:
    lemma, random = request.lemma, np.random.default_rng(request.seed)
    for _ in range(cases):
        case = request.case(point_moves.random_point(lemma, random))
        if lemma.drawn:
            (case,) = Rows(lemma, case).draws(1, random)
        yield _entries(lemma.id, answer_at(lemma, case))


def _entries(id: str, answer: Any) -> Entries | None:
    """Of arrays, where the first comes nearest to the last. None unless all are positive and finite there."""
    if answer is None:
        return None
    if not isinstance(answer, Mapping) or len(answer) < 2:
        raise InputError(f"{id} is no chain. A chain returns a dict of named bounds, each at most the next.")
    table = np.array(np.broadcast_arrays(*answer.values()), float).reshape(len(answer), -1)
    table = table[:, ((table > 0) & (table < math.inf)).all(axis=0)]
    if not table.size:
        return None
    return dict(zip(map(str, answer), table[:, (table[0] / table[-1]).argmax()].tolist(), strict=True))
