"""Compiled code gives Python's answer or fails, and fails wherever Python raises, on programs that Hypothesis writes.

For the long form, set RFCHECK_PROGRAMS to the number of programs in each case, and RFCHECK_SEED to any seed.
"""

import copy
import itertools
import linecache
import os
import re
import textwrap
import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from support.constructs import HEADER, LEAVES, TEMPLATES

from rfcheck.native.calls import Call
from rfcheck.native.compiler import numpy_functions, prelude, python_functions, samplers, scalars
from rfcheck.native.compiler.kinds import Known, Number
from rfcheck.native.compiler.program import NotCompilable, compile_program, translate
from rfcheck.native.compiler.record import AttributeRecord
from rfcheck.native.compiler.runtime import Watch

PROGRAMS, SEED = int(os.environ.get("RFCHECK_PROGRAMS", 1)), int(os.environ.get("RFCHECK_SEED", 0))
ALL = [(kind, template) for kind, templates in TEMPLATES.items() for template in templates]
GROUPS, INPUTS = 24, 40
FLOATS = [0.5, 1.0, 2.0, 3.0, 0.25, 0.0625, 2.5] * 4 + [0.0, -0.0, -1.0, -2.5, 1e18, np.inf, -np.inf, np.nan]
INTEGERS = [1, 2, 3, 5, 7] * 4 + [0, 0, -1, -7, 60_000, 2**31, 2**53 + 1, 2**61, -(2**61)]
_FILES = itertools.count()


def written(random, kind, template, depth):
    def filled(match):
        inner = match[1]
        if depth and random.random() < 0.6:
            return written(random, inner, random.choice(TEMPLATES[inner]), depth - 1)
        return random.choice(LEAVES[inner])

    if kind != "X":
        return re.sub(r"\{([A-Z])\}", filled, template)
    parts = [re.fullmatch(r"(>*)(.*)", part).groups() for part in template.split("; ")]
    return "\n".join(
        textwrap.indent(re.sub(r"\{([A-Z])\}", filled, text), "    " * len(level)) for level, text in parts
    )


def method(random, kind, template, depth):
    body = written(random, kind, template, depth)
    return (
        f"a, u = 1, self.w\n{body}\nself.result = {'a, u'}"
        if kind == "X"
        else f"a, u = 1, self.w\nself.result = {body}"
    )


def subject_class(bodies):
    """Its `step(mode)` runs the body of that number, and keeps the result under a name of that body's own."""
    methods = [
        f"def case{i}(self):\n{textwrap.indent(body, '    ')}".replace(".result", f".result{i}")
        for i, body in enumerate(bodies)
    ]
    methods += ["def step(self, mode):", *(f"    if mode == {i}: self.case{i}()" for i in range(len(bodies)))]
    source, name, scope = HEADER + textwrap.indent("\n".join(methods), "    ") + "\n", f"<program {next(_FILES)}>", {}
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope)
    return scope["Subject"]


def attributes(rng):
    floats, integers = (lambda *shape: rng.choice(FLOATS, shape)), (lambda *shape: rng.choice(INTEGERS, shape))
    numbers = dict(zip("xyij", [*floats(2).tolist(), *integers(2).tolist()], strict=True))
    numbers["y"] *= 1e280 if rng.random() < 0.1 else 1  # in an array, the order of a sum would decide what overflows
    arrays = {"v": floats(3), "w": floats(3), "m": floats(3, 3), "cube": floats(3, 3, 3), "n": integers(3)}
    arrays["narrow"] = integers(3).astype(np.int32)
    others = {"places": rng.integers(-1, 3, 3), "small": int(rng.integers(-4, 5)), "mask": rng.random(3) < 0.5}
    return {"seed": int(rng.integers(100)), "items": floats(2).tolist(), **numbers, **arrays, **others}


def translated(how, kind):
    one, twin = (kind(**attributes(np.random.default_rng(0))) for _ in range(2))

    def write(translator):
        translator.call(translator.attribute(Known(one, ()), "step"), [Number.of("watch.mode", int)])

    return how(write, (), instance=one, twin=twin)


def compiles(bodies):
    try:
        return bool(translated(translate, subject_class(bodies)))
    except (NotCompilable, SyntaxError):
        return False


def in_python(instance, mode):
    outer = np.random.get_bit_generator()
    np.random.set_bit_generator(instance.numpy_generator._bit_generator)
    try:
        with warnings.catch_warnings(action="ignore"):
            instance.step(mode)
    finally:
        np.random.set_bit_generator(outer)


def assert_same(found, expected, name):
    if isinstance(expected, (tuple, list, dict)):
        assert type(found) is type(expected) and len(found) == len(expected), name
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(found[key], expected[key], f"{name}[{key!r}]")
    elif isinstance(expected, (np.random.Generator, np.random.RandomState)):
        assert copy.deepcopy(found).random() == copy.deepcopy(expected).random(), name
    elif hasattr(expected, "__dict__"):
        assert_same(vars(found), vars(expected), name)
    elif expected is None or isinstance(expected, str):
        assert found == expected, name
    else:
        assert getattr(found, "dtype", None) == expected.dtype if isinstance(expected, np.ndarray) else True, name
        assert not isinstance(expected, complex), name
        np.testing.assert_allclose(
            np.array(found, float), np.array(expected, float), 1e-9, 1e-9, err_msg=name, strict=True
        )


def outcomes(bodies, program):
    """How often each body gave an answer, raised Python's error, or failed where Python has an answer."""
    kind, counts, rng = subject_class(bodies), Counter(), np.random.default_rng(SEED)
    for _, mode in itertools.product(range(INPUTS), range(len(bodies))):
        given_to_both = attributes(rng)
        plain, compiled = (kind(**copy.deepcopy(given_to_both)) for _ in range(2))
        record, seen = AttributeRecord(program.objects, compiled), np.zeros(50, np.int64)
        watch = Watch(
            record=record.address, mode=mode, seen=seen, scales=seen, wanted=seen, native=Call(), python=Call()
        )
        has_raised = has_failed = False
        for _ in range(2):  # the second step meets what the first has left
            try:
                in_python(plain, mode)
            except Exception:
                has_raised = True
            try:
                program.function(watch)
            except Exception:
                has_failed = True
            context = f"\n{bodies[mode]}\non {given_to_both}\n"
            assert has_failed or not has_raised, f"Python raises, and compiled code does not: {context}"
            if has_failed:
                break
            record.write_back()
            assert_same(compiled, plain, context)
        counts["error" if has_raised else "failure" if has_failed else "answer"] += 1
    return counts


@pytest.mark.parametrize("group", range(GROUPS))
def test_compiled_code_agrees_with_python(group):
    counts = Counter()

    @seed(SEED * GROUPS + group)
    @settings(
        max_examples=PROGRAMS + 1,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=True))
    def agrees(random):
        bodies, depth = [], counts["programs"] and 1 + counts["programs"] % 2
        for kind, template in ALL[group::GROUPS] if not depth or PROGRAMS > 1 else random.sample(ALL, 3):
            attempts = (method(random, kind, template, depth) for _ in range(10))
            body = next((body for body in attempts if compiles([*bodies, body])), None)
            assert body or depth, f"{template} does not compile"
            bodies += [body] if body else []
        counts.update(outcomes(bodies, translated(compile_program, subject_class(bodies))), programs=1)

    agrees()
    assert counts["answer"] > 4 * counts["failure"]


def test_the_templates_use_all_that_compiles():
    words = set(re.findall(r"\w+|[^\w\s{}()]+", " ".join(template for _, template in ALL)))
    operators = {ufunc for _, _, ufunc in scalars.OPERATORS.values()}
    functions = {*python_functions.FUNCTIONS, *numpy_functions.FUNCTIONS, *prelude.FUNCTIONS} - operators
    names = {function.__name__ for function in functions} | {
        *samplers.METHODS,
        *numpy_functions.ATTRIBUTES,
        *prelude.OF_SCIPY,
    }
    names |= {*python_functions.METHODS, *numpy_functions.METHODS, *prelude.METHODS}
    names |= {symbol for symbol, _, _ in scalars.OPERATORS.values()}
    assert names - words == {"absolute"}  # np.abs
