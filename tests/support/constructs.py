"""The constructs that compile, as templates from which small programs are written.

A placeholder stands for an expression: I an integer, S a small one, F any number, B a truth, V three floats, N three
integers, K three booleans, M a 3 × 3 array of floats and L a list. X is any statement. `a` is a number, `u` a vector.
"""

import numpy as np


def lines(text):
    return [line.strip() for line in text.replace(" ¦ ", "\n").strip().splitlines()]


LEAVES = {
    "I": lines("self.i ¦ self.j ¦ self.n[0] ¦ self.n[-1] ¦ self.narrow[0] ¦ 3 ¦ 0 ¦ LEVEL"),
    "S": lines("self.small ¦ self.places[0] ¦ 1 ¦ 2 ¦ (-1)"),
    "F": lines("self.x ¦ self.y ¦ self.v[0] ¦ self.w[1] ¦ a ¦ 0.5 ¦ self.i ¦ self.n[1]"),
    "B": lines("(self.x > 0) ¦ (self.v[0] < 1) ¦ self.mask[0] ¦ self.flag"),
    "V": lines("self.v ¦ self.w ¦ u ¦ self.m[1] ¦ WEIGHTS"),
    "N": lines("self.n ¦ self.places ¦ self.narrow"),
    "K": lines("self.mask ¦ (self.v > 0)"),
    "M": lines("self.m ¦ self.cube[0]"),
    "L": lines("self.items ¦ [self.x, self.y] ¦ [self.i]"),
    "X": lines("a = self.y ¦ self.i += 1 ¦ self.v[0] = a"),
}
TEMPLATES = {
    "I": lines("""
        ({I} + {I}) ¦ ({I} - {I}) ¦ ({I} * {I}) ¦ ({I} // {I}) ¦ ({I} % {I}) ¦ ({I} ** 3) ¦ (-{I}) ¦ ({I} & {I})
        ({I} | {I}) ¦ abs({I}) ¦ int({F}) ¦ round({F}) ¦ math.floor({F}) ¦ math.ceil({F}) ¦ max({I}, {I}, {I})
        ({B} + {I}) ¦ ({B} + {B}) ¦ len({L}) ¦ len({V}) ¦ len(range({S}, {S}, {S})) ¦ {N}[{S}] ¦ {N}.sum() ¦ {K}.sum()
        {V}.argmax() ¦ np.argmin({V}) ¦ {M}.argmin() ¦ np.argmax({L}) ¦ np.count_nonzero({V}) ¦ np.size({M}) ¦ {M}.size
        {M}.shape[{S}] ¦ {M}.ndim ¦ np.ndim({F}) ¦ {L}.index({F}) ¦ divmod({I}, {I})[1] ¦ ({N} @ {N}) ¦ range(3)[{S}]
        max(range(3), key=lambda b: self.w[b]) ¦ sum(h * s for h, s in itertools.product(range(2), range({S})))
        sum(h - s for h, s in np.ndindex(2, 3)) ¦ np.maximum({I}, {I}) ¦ np.square({I}) ¦ len(np.flatnonzero({K}))
        self.rng.integers({S}) ¦ self.rng.integers({S}, {I}) ¦ self.rng.choice(3, p=WEIGHTS) ¦ self.rng.choice({N})
        np.random.randint({S}, 40) ¦ np.random.choice({S})
    """),
    "S": lines("({S} + 1) ¦ (-{S}) ¦ min({S}, {S}) ¦ ({S} if {B} else {S}) ¦ int({B})"),
    "F": lines("""
        {I} ¦ ({F} + {F}) ¦ ({F} - {F}) ¦ ({F} * {F}) ¦ ({F} / {F}) ¦ ({F} // {F}) ¦ ({F} % {F}) ¦ ({F} ** {S})
        ({F} ** 0.5) ¦ ({F} ** 2) ¦ pow({F}, {S}) ¦ math.pow({F}, {F}) ¦ (-{F}) ¦ abs({F}) ¦ float({F}) ¦ float({B})
        np.float64({F}) ¦ min({F}, {F}) ¦ max({F}, {F}) ¦ max({V}) ¦ min({L}) ¦ sum({V}) ¦ sum({L}) ¦ ({F} or {F})
        ({F} and {F}) ¦ ({F} if {B} else {F}) ¦ math.sqrt({F}) ¦ math.log({F}) ¦ math.log({F}, {F}) ¦ math.log2({F})
        math.log10({F}) ¦ math.log1p({F}) ¦ math.exp({F}) ¦ math.expm1({F}) ¦ math.fabs({F}) ¦ math.tanh({F})
        np.sqrt({F}) ¦ np.log({F}) ¦ np.minimum({F}, {F}) ¦ np.clip({F}, {F}, {F}) ¦ np.floor({F}) ¦ np.abs({F})
        {V}[{S}] ¦ {M}[{S}, {S}] ¦ {L}[{S}] ¦ TABLE[{S}] ¦ ({F}, {F})[{S}] ¦ {V}.sum() ¦ {V}.max() ¦ np.min({M})
        np.prod({V}) ¦ {V}[0].item() ¦ {N}[0].item() ¦ helper(*({F}, {S})) ¦ np.amax({V}) ¦ np.amin({L}) ¦ {V}.mean()
        np.mean({N}) ¦ np.var({V}) ¦ {V}.std(ddof=1) ¦ np.ptp({V}) ¦ ({V} @ {V}) ¦ np.dot({V}, {N})
        {V}[{S} : {S}].sum() ¦ {V}[{K}].max() ¦ helper({F}) ¦ helper({F}, power={S}) ¦ bound({F}) ¦ self.rate
        self.inherited({F}) ¦ self.halved({F}) ¦ self.part.level ¦ self.options["floor"] ¦ SETTINGS.kappa
        (self.last or {F}) ¦ (2.0 if self.last is None else self.last) ¦ self.late ¦ getattr(self, "x") ¦ (a := {F})
        sum(b * c for b, c in zip({V}, {L})) ¦ sum(b * c for b, c in enumerate({V}) if c > 0) ¦ dict(key={F})["key"]
        self.rng.random() ¦ self.rng.standard_normal() ¦ self.rng.normal({F}, {F}) ¦ self.rng.uniform({F}, {F})
        self.rng.exponential({F}) ¦ self.rng.gamma({F}, {F}) ¦ self.rng.beta({F}, {F}) ¦ np.random.rand()
        np.linalg.norm({V}) ¦ self.rng.gumbel({F}, {F}) ¦ sum(b / 2 for b in range({S})[::-1]) ¦ np.random.random()
        np.random.uniform({F}, {F})
    """),
    "B": lines("""
        ({F} < {F}) ¦ ({F} <= {F} <= {F}) ¦ ({F} > {F}) ¦ ({F} >= {F}) ¦ ({F} == {F}) ¦ ({I} != {I}) ¦ (not {F})
        ({B} and {B}) ¦ ({B} or {B}) ¦ ({B} & {B}) ¦ ({B} | {B}) ¦ (~{B}) ¦ bool({L}) ¦ ({F} in {L})
        ({I} not in (1, 2)) ¦ math.isnan({F}) ¦ math.isinf({F}) ¦ math.isfinite({F}) ¦ {K}.any() ¦ np.all({V})
        any(b > {F} for b in {V}) ¦ all({L}) ¦ (self.last is not None) ¦ isinstance({F}, float)
        (self.kind == "hoeffding") ¦ (self.kind in ("a", "b")) ¦ ({M}.shape == ({S}, 3))
    """),
    "V": lines("""
        ({V} + {V}) ¦ ({F} - {V}) ¦ ({V} * {N}) ¦ ({N} / {F}) ¦ ({V} // {F}) ¦ ({V} // 0.1) ¦ ({V} % {V}) ¦ ({V} ** {F})
        ({V} ** 2) ¦ (-{V}) ¦ abs({V}) ¦ np.sqrt({V}) ¦ np.log({N}) ¦ np.log2({V}) ¦ np.log10({V}) ¦ np.log1p({V})
        np.exp({V}) ¦ np.expm1({V}) ¦ np.tanh({V}) ¦ softmax({V}) ¦ logsumexp({M}, axis=1) ¦ {M}[:1].squeeze(0)
        np.clip({V}, 0, {F}, out=self.v) ¦ np.sin({V}) ¦ np.cos({V}) ¦ np.append({V}[1:], {F}) ¦ np.diag({M})
        np.matmul({M}, {V}) ¦ np.tensordot({M}, {V}, axes=1) ¦ np.zeros((*self.v.shape,)) ¦ np.sort({V})
        np.divide({V}, {N}, out=np.zeros(3), where={K}) ¦ np.floor({V}) ¦ np.ceil({V}) ¦ np.sign({V})
        np.maximum({V}, {F}) ¦ np.minimum({N}, {V}) ¦ np.where({K}, {V}, {F}) ¦ {V}.clip({F}, None) ¦ {V}[::-1]
        {V}[{N}] ¦ {V}[[0, {S}, 1]] ¦ {M}[{S}] ¦ {M}[:, {S}] ¦ {M}[np.arange(3), {N}] ¦ self.cube[{S}, {N}, {N}]
        {M}[..., 0] ¦ {M}.sum(axis=0) ¦ {M}.max(1) ¦ {M}.var(axis=-1) ¦ np.sum(self.cube, axis=(0, 2))
        np.std({M}, axis=0) ¦ ({M} @ {V}) ¦ {V}.dot({M}) ¦ {V}.copy() ¦ {V}.cumsum() ¦ np.cumsum({V})
        {N}.astype(float) ¦ np.zeros(3) ¦ np.ones({S} + 2) ¦ np.full(3, {F}) ¦ np.full_like({V}, {F})
        np.zeros_like({V}) ¦ np.ones_like({V}) ¦ np.array([{F}, {F}, {F}]) ¦ np.asarray({L}, dtype=float)
        np.arange(3.0) ¦ {M}.ravel()[:3] ¦ {M}.flatten()[3:6] ¦ np.concatenate([{V}[1:], {V}[:1]])
        np.linalg.solve(np.eye(3) + SQUARE, {V}) ¦ self.rng.standard_gamma({V}) ¦ self.rng.normal({V}, size=3)
        self.rng.dirichlet({V}) ¦ {V}[slice({S}, None)]
    """),
    "N": lines("""
        ({N} + {I}) ¦ ({N} * {N}) ¦ ({N} // {I}) ¦ ({N} % {N}) ¦ ({N} ** 2) ¦ (~{N}) ¦ ({K} * 2) ¦ {M}.argmax(axis=1)
        {V}.astype(int) ¦ np.arange({S}, 3) ¦ np.where({K})[0] ¦ np.nonzero({M})[1] ¦ np.argsort({V}, kind="stable")
        {V}.astype(np.int32) ¦ np.maximum({N}, {I}) ¦ (-{N}) ¦ np.full(3, {F}, dtype=int)
        np.array([b * {S} for b in range(3)]) ¦ np.where({K}, {I}, 0) ¦ self.rng.integers(3, size=3)
    """),
    "K": lines("""
        ({V} < {F}) ¦ ({V} <= {V}) ¦ ({N} > {V}) ¦ ({V} >= {F}) ¦ ({N} == {I}) ¦ ({V} != {V}) ¦ ({K} & {K})
        ({K} | {B}) ¦ (~{K}) ¦ ({K} + {K}) ¦ np.isnan({V}) ¦ np.isinf({V}) ¦ np.isfinite({V}) ¦ np.logical_and({K}, {V})
        np.logical_or({K}, {K}) ¦ np.isclose({V}, {F}) ¦ np.logical_not({N}) ¦ np.any({M}, axis=0)
        ({M} > 0).all(axis=1)
    """),
    "M": lines("""
        ({M} + {V}) ¦ ({V}[:, None] * {V}) ¦ ({M} / {M}.sum(axis=1, keepdims=True)) ¦ {M}.T ¦ ({M} @ {M}) ¦ {M}[{N}]
        (self.cube @ {V}) ¦ np.einsum("hst,t->hs", self.cube, {V}) ¦ self.cube.min(axis=1) ¦ {M}[{K}]
        {M}.reshape(3, -1) ¦ np.broadcast_to({V}, (3, 3)) ¦ np.array([{V}, {V}, {V}])
        np.array([[b + c for b in {V}] for c in {V}]) ¦ np.linalg.qr(np.eye(3) + SQUARE)[1] ¦ self.rng.random((3, 3))
        np.outer({V}, {N}) ¦ np.ones((3,) + self.v.shape) ¦ np.stack([{V}, {V}, {V}], axis=1) ¦ np.expand_dims({V}, -1)
        np.linalg.cholesky(np.eye(3) + SQUARE @ SQUARE.T) ¦ np.linalg.inv(np.eye(3) + SQUARE)
    """),
    "L": lines("""
        [b + {F} for b in {V}] ¦ list(reversed({L})) ¦ {L}[::-1] ¦ {L}[{S} : {S}] ¦ {L}[1:] ¦ ([{F}] * {S})
        list(range({S})) ¦ []
    """),
    # A semicolon starts a line, and each > in front of it indents.
    "X": lines("""
        a = {F} ¦ a += {F} ¦ u = {V} ¦ u += {V} ¦ u /= {F} ¦ a, self.late = {F}, a ¦ a, b, c = {V} ¦ self.x: float = {F}
        self.x = self.y = {F} ¦ self.i *= {I} ¦ self.flag = {B} ¦ self.last = {F} ¦ self.last = None ¦ self.late = {F}
        self.part.level -= {F} ¦ self.options["floor"] = {F} ¦ self.v = {V} ¦ self.v, self.w = self.w, self.v
        self.v[{S}] = {F} ¦ self.n[{S}] = {F} ¦ self.n[{S}] += {F} ¦ self.mask[{S}] = {F} ¦ self.v[:] = {V}
        self.n[:] = {V} ¦ self.v[1:] = self.v[:-1] ¦ self.v[::-1] = {V} ¦ self.v[{K}] = {F} ¦ self.v[{N}] += {V}
        self.m[{S}] *= {V} ¦ self.m[{M} > 0] = {F} ¦ self.m[{N}, {N}] = {V} ¦ self.m[:, {S}] = {L} ¦ self.m += {M}.T
        self.n += {N} ¦ u[0] = {F} ¦ self.v.fill({F}) ¦ b = np.empty(3); b[:] = {F}; u = b
        b = np.empty_like({V}); b[:] = {V}; u = b ¦ self.items.append({F}) ¦ self.items[{S}] = {F} ¦ self.items = {L}
        np.minimum(self.v, {V}, out=self.v) ¦ self.items.clear() ¦ self.narrow[{S}] += {F} ¦ self.narrow[:] = {N}
        for b in [{F}, {V}]:; >self.v += b ¦ b = self.items; self.items = []; b.append({F}); a = sum(b)
        self.steps.append(({I}, {F})); for b, c in reversed(self.steps):; >a += b * c ¦ if {B}:; >{X}
        if {F}:; >{X}; elif {B}:; >{X}; else:; >{X} ¦ for b in range({S}):; >{X} ¦ for b in ({F}, {I}):; >a = b
        for b in range({S}, {S}, {S}):; >a = a * 2 + b ¦ for u in {M}:; >{X}; u = self.v ¦ assert {B}
        if {B}:; >raise KeyError ¦ for b in {V}:; >if {B}:; >>continue; >a += b; >if {B}:; >>break
        while self.left and {B}:; >self.left -= 1; >{X}
        for b in {V}:; >for c in range(2):; >>if b > {F}:; >>>return; >>{X} ¦ with np.errstate(all="ignore"):; >{X}
        def inner(b):; >return a * b; a = {F}; a = inner({F}) ¦ pass
    """),
}
if np.lib.NumpyVersion(np.__version__) >= "2.4.0":  # 2.1 reads an index that it is overwriting
    TEMPLATES["X"].append("self.places[self.places] = 1 - {N}")
HEADER = """
import functools, itertools, math, types
import numpy as np
from scipy.special import logsumexp, softmax

LEVEL, TABLE, WEIGHTS, SQUARE = 7, [0.5, 2.0, 3.0], np.array([0.5, 0.25, 0.25]), np.arange(9.0).reshape(3, 3) / 32
SETTINGS = types.SimpleNamespace(kappa=1.5)

def helper(x, power=2):
    if x < 0:
        return 0
    return (x + 1) ** power

bound = functools.partial(helper, power=-1)

class Base:
    def __init__(self, seed, **attributes):
        vars(self).update(attributes)
        self.rng, self.numpy_generator = np.random.default_rng(seed), np.random.RandomState(seed)
        self.part, self.options, self.steps = types.SimpleNamespace(level=1), {"floor": 0.25}, [(1, 0.5)]
        self.flag, self.last, self.kind, self.left = False, None, "hoeffding", 3

    @property
    def rate(self):
        return self.x / 2

    def inherited(self, x):
        return x + self.j

    @staticmethod
    def halved(x):
        return x / 2

class Subject(Base):
    @property
    def rate(self):
        return 3 * super().rate

    def inherited(self, x):
        return -super().inherited(x)
"""
