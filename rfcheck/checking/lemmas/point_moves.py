"""Where the optimiser starts, how it steps, and how a point is made simpler."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.checking.lemmas.cases import Point
from rfcheck.lemmas.inputs import Count, Distribution, coordinates_of
from rfcheck.lemmas.statement import Lemma

Change = tuple[str, Any, float]  # a size or an input; None, or the part of that input; the new value
Pattern = Callable[[Ints, int, int], Ints]  # (the new indices, the old length, the new length) -> the indices to copy
PATTERNS: tuple[Pattern, ...] = (
    lambda index, old, new: np.minimum(index, old - 1),  # the last entry, repeated
    lambda index, old, new: np.maximum(np.minimum(index, old // 2), index - new + old),  # the middle one
    lambda index, old, new: index % max(old, 1),
    lambda index, old, new: index * old // max(new, 1),
)
_ON_AN_EDGE = 0.25  # the share of random points whose vectors all favour the same outcome


def block_shapes(lemma: Lemma) -> dict[str, tuple[int, ...]]:
    largest = {name: values[-1] for name, values in lemma.sizes.items()}
    return {name: kind.cube_shape(largest) for name, kind in lemma.inputs.items()}


def random_point(lemma: Lemma, random: np.random.Generator) -> Point:
    """Tight cases tend to be symmetric, so each block is constant along some of its axes, and is often 0 or 1."""
    blocks, is_on_an_edge = {}, "S" in lemma.sizes and random.random() < _ON_AN_EDGE
    for name, shape in block_shapes(lemma).items():
        varying = [length if random.random() < 0.5 else min(length, 1) for length in shape]
        blocks[name] = np.broadcast_to(_fresh(varying, random), shape).copy()
        if blocks[name].size > 1 and random.random() < 0.15:  # or one early entry stands out from the rest
            blocks[name][tuple(random.integers(min(length, 2)) for length in shape)] = _fresh((), random)
        if lemma.inputs[name].value_axes.endswith("SAS") and shape[-1:] == shape[-3:-2] and random.random() < 0.3:
            # Absorbing states keep whatever differences arise, which is how errors and variances grow with H.
            first_stage = random.integers(min(shape[0], 2)) if len(shape) > 3 else 0
            blocks[name][first_stage:] = np.eye(shape[-1])[:, None]
        elif is_on_an_edge and lemma.inputs[name].value_axes.endswith("S") and blocks[name].size:
            _put_on_an_edge(blocks[name], lemma.sizes["S"][-1], random)
            if not isinstance(lemma.inputs[name], Distribution) and random.random() < 0.5:
                blocks[name] = 1 - blocks[name].round()  # it pays on the rare outcomes
    return Point({name: values[random.integers(len(values))] for name, values in lemma.sizes.items()}, blocks)


def _put_on_an_edge(block: Floats, S: int, random: np.random.Generator) -> None:
    """Each row at the first vertex, or near it. A ball has one more coordinate, and goes as far as it can that way."""
    block[...] = 0
    block[..., : block.shape[-1] - S + 1] = 1
    if block.shape[-1] == S > 1 and random.random() < 0.5:
        block[..., 1] = coordinates_of(10 ** random.uniform(-9, 0, 1))


def _fresh(shape: list[int] | tuple[int, ...], random: np.random.Generator) -> Floats:
    values = random.random(shape)
    return np.rint(values) if random.random() < 0.3 else values


def move(lemma: Lemma, point: Point, random: np.random.Generator) -> Point:
    """A neighbour: mostly one move away, sometimes several. It is the point itself if they change nothing."""
    sizes, blocks = dict(point.sizes), dict(point.blocks)
    names = [name for name, block in blocks.items() if block.size]
    resizable = [name for name in sizes if len(lemma.sizes[name]) > 1]
    for _ in range(random.geometric(0.55)):
        if resizable and (not names or random.random() < 0.08):
            size = resizable[random.integers(len(resizable))]
            resized = {**sizes, size: lemma.sizes[size][random.integers(len(lemma.sizes[size]))]}
            sizes = resized if _has_entries_for(lemma, point, resized) else sizes
        elif names:
            first = names[random.integers(len(names))]
            # Two distributions often have to move together, to stay close while they become lopsided.
            alike = [name for name in names if lemma.inputs[name] == lemma.inputs[first]]
            chosen = alike if random.random() < 0.3 else [first]
            blocks.update({name: blocks[name].copy() for name in chosen})
            _move_part([blocks[name] for name in chosen], lemma.inputs[first].cube_shape(sizes), random)
    moved = {n: block for n, block in blocks.items() if block is not (old := point.blocks[n]) and (block != old).any()}
    return Point(sizes, {**point.blocks, **moved}, dict(point.decoded)) if moved or sizes != point.sizes else point


def _has_entries_for(lemma: Lemma, point: Point, sizes: Mapping[str, int]) -> bool:
    """A point that was pinned to its sizes has none to spare."""
    shapes = ((kind.cube_shape(sizes), point.blocks[name].shape) for name, kind in lemma.inputs.items())
    return all(np.less_equal(needed, there).all() for needed, there in shapes)


def _move_part(blocks: list[Floats], used: tuple[int, ...], random: np.random.Generator) -> None:
    """Change one entry, a slice or all: by a step of any scale, or to fresh values. Or copy a slice over the rest.

    A slice runs past what the present sizes use, so that what was learnt carries over to larger ones.
    """
    kind, scale, alike, *draws = random.random(3 + 2 * len(used)).tolist()
    picks = ((int(draws[2 * axis] * length), draws[2 * axis + 1] < 0.55) for axis, length in enumerate(used))
    where = tuple(slice(index, index + 1) if is_picked else slice(None) for index, is_picked in picks)
    if kind > 0.92:  # what suits one stage or state often suits them all
        for block in blocks:
            block[...] = block[where[:1]].copy()
        return
    shape = () if alike < 0.7 else blocks[0][where].shape
    change = 10 ** (-0.4 - 2.6 * scale**2) * random.standard_normal(shape) if kind < 0.55 else random.random(shape)
    for block in blocks:
        if kind < 0.55:
            block[where] = np.minimum(np.maximum(block[where] + change, 0.0), 1.0)
        else:
            block[where] = np.rint(change) if kind < 0.8 else change


def continue_step(before: Point, after: Point) -> Point:
    """Twice as far again along a step that paid."""
    blocks = {
        name: block if block is before.blocks[name] else np.clip(3 * block - 2 * before.blocks[name], 0.0, 1.0)
        for name, block in after.blocks.items()
    }
    return Point(after.sizes, blocks, dict(after.decoded))


def pin(lemma: Lemma, point: Point) -> tuple[Lemma, Point]:
    """The lemma at this point's sizes alone, and the point with no spare entries."""
    blocks = {name: block[point.window(lemma, name)] for name, block in point.blocks.items()}
    return replace(lemma, sizes={name: (size,) for name, size in point.sizes.items()}), Point(point.sizes, blocks)


def enlarge(lemma: Lemma, point: Point, sizes: Mapping[str, int], pattern: Pattern) -> Point:
    """A point at larger sizes, whose entries are copies of this one's."""
    blocks = {}
    for name, kind in lemma.inputs.items():
        lengths = zip(kind.cube_shape(point.sizes), kind.cube_shape(sizes), strict=True)
        blocks[name] = point.blocks[name][np.ix_(*(pattern(np.arange(new), old, new) for old, new in lengths))]
    return Point(sizes, blocks)


def flatten(lemma: Lemma, point: Point) -> Iterator[Point]:
    """The point with uniform distributions, at which most bounds that lack an S fail. Copies seldom come out so."""
    if names := [name for name, kind in lemma.inputs.items() if type(kind) is Distribution]:
        yield Point(point.sizes, {**point.blocks, **{name: np.ones_like(point.blocks[name]) for name in names}})


def slow_down(lemma: Lemma, point: Point, factor: float) -> Iterator[Point]:
    """The point with kernels that leave a state so many times more seldom, which suits a horizon that much longer."""
    blocks = dict(point.blocks)
    for name, kind in lemma.inputs.items():
        if type(kind) is Distribution and kind.axes.endswith("SA"):
            rows = kind.decode(blocks[name], {}) + (factor - 1) * np.eye(point.sizes["S"])[:, None]
            blocks[name] = coordinates_of(rows / rows.max(axis=-1, keepdims=True))
    if any(blocks[name] is not block for name, block in point.blocks.items()):
        yield Point(point.sizes, blocks)


def scale_counts(lemma: Lemma, point: Point, factor: float) -> Iterator[Point]:
    """The point with one of its counts multiplied by the factor, or divided by it."""
    for name, kind in lemma.inputs.items():
        if isinstance(kind, Count):
            for step in np.array([1, -1]) * kind.coordinate(factor + kind.least - 1):
                yield Point(point.sizes, {**point.blocks, name: np.clip(point.blocks[name] + step, 0, 1)})


def smaller_sizes(lemma: Lemma, point: Point) -> Iterator[Change]:
    """Each size from its least value up, then each count."""
    for name, values in lemma.sizes.items():
        raised = np.geomspace(values[-1], point.sizes[name], 12).astype(int).tolist()
        yield from ((name, None, value) for value in sorted({*values, *raised}))
    for name, kind in lemma.inputs.items():
        if isinstance(kind, Count):
            yield from ((name, ..., kind.coordinate(10**power)) for power in range(12))


def without_an_outcome(lemma: Lemma, point: Point) -> Iterator[Point]:
    """The point less each one of its S outcomes in turn, if the lemma allows one fewer."""
    S, allowed = point.sizes.get("S", 0), lemma.sizes.get("S", (0,))
    if S - 1 not in allowed and allowed[-1] >= S:
        return
    sizes = {**point.sizes, "S": S - 1}
    for outcome in range(S):
        blocks = dict(point.blocks)
        for name, block in point.blocks.items():
            kind = lemma.inputs[name]
            for axis in np.flatnonzero(np.not_equal(kind.cube_shape(sizes), kind.cube_shape(point.sizes))):
                order = [*range(outcome), *range(outcome + 1, block.shape[axis]), outcome]
                blocks[name] = blocks[name].take(order, axis)
        yield Point(sizes, blocks)


def rounder_entries(lemma: Lemma, point: Point) -> Iterator[Change]:
    """Flat blocks, then round entries."""
    for name in point.blocks:
        yield from ((name, ..., value) for value in (0.0, 1.0))
    for name in point.blocks:
        for index in np.ndindex(lemma.inputs[name].cube_shape(point.sizes)):
            yield from ((name, index, value) for value in (0.0, 1.0))


def simplify(lemma: Lemma, point: Point, name: str, part: Any, value: float) -> Point | None:
    """The point after one such change; None if that would make it no simpler."""
    if part is None:
        return Point({**point.sizes, name: int(value)}, point.blocks) if value < point.sizes[name] else None
    block = point.blocks[name].copy()
    entries = block[point.window(lemma, name)][part]
    is_round = value in (0, 1) and not (isinstance(lemma.inputs[name], Count) and part is ...)
    if np.all(entries == 0) or np.all(entries == value if is_round else entries <= value):
        return None
    block[part] = value
    return Point(point.sizes, {**point.blocks, name: block})
