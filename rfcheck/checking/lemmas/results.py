"""What a search over a lemma's inputs reports."""

from collections.abc import Mapping
from typing import Any

from rfcheck.checking.lemmas.cases import store, summary
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.results import Result
from rfcheck.claims.claim import Claim, ratio
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.scoring import Sides

ALGORITHM = "lemma"  # in place of an algorithm's name
TIGHTEST = "tightest ratio"


def result_of(lemma: Claim, case: Known | None, sides: Sides | None, **fields: Any) -> Result:
    """`mdp` describes the tightest case, which `worst_case` holds, and `runs` counts the cases."""
    if sides is not None:
        slack = ratio(1.0, sides.ratio)
        fields |= {"slack": slack, "slack_interval": (slack, slack), "mean": sides.left, "bound": sides.right}
        fields |= {"figures": {TIGHTEST: sides.ratio, **fields.get("figures", {})}, "informative": True}
    return Result(
        algorithm=ALGORITHM,
        claim=lemma.id,
        mdp=summary(case or {}),
        found_by="search",
        source=lemma.source,
        worst_case=None if case is None else store(lemma, case),
        **fields,
    )


def witness_at(lemma: Claim, case: Known, sides: Sides, how: str, **more: Any) -> LemmaWitness:
    witness = LemmaWitness(
        claim=lemma.id,
        statement=lemma.statement,
        relation=lemma.relation,
        scale=lemma.scale,
        constants=dict(lemma.constants),
        case=store(lemma, case),
        left=sides.left,
        right=sides.right,
        confirmed=how,
        **more,
    )
    return witness.but(digest=witness.content_digest)


def ranges(lemma: Claim, reach: Mapping[str, int], but: tuple[str, ...] = ()) -> str:
    """What the lemma was tried over, with each open size as far as the search reached."""
    parts = [
        f"{name} ≤ {reach[name]:,}" if name in lemma.open_sizes else f"{name} = {' or '.join(map(str, values))}"
        for name, values in lemma.sizes.items()
    ]
    if sum(reach[name] > lemma.sizes[name][-1] for name in lemma.open_sizes) > 1:
        parts[-1] += " (not all that large at once)"
    parts += [kind.describe(name) for name, kind in lemma.inputs.items() if not kind.is_drawn and name not in but]
    fixed = ", ".join(f"{name} = {value:g}" for name, value in lemma.constants.items())
    return (f"for all {', '.join(parts)}" if parts else "with no inputs") + (fixed and f", at {fixed}")
