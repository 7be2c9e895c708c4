"""Each public name is documented well enough for the API reference: its parameters, and an example that runs."""

import dataclasses
import doctest
import inspect
import re
import typing

import pytest

import rfcheck
import rfcheck.lemmas

PUBLIC = [
    (module, name)
    for module in (rfcheck, rfcheck.lemmas)
    for name in module.__all__
    if typing.get_origin(getattr(module, name)) is None  # a type alias cannot have a docstring
]
each_name = pytest.mark.parametrize(("module", "name"), PUBLIC, ids=[f"{m.__name__}.{name}" for m, name in PUBLIC])


def docstring(value):
    return inspect.cleandoc(value.__doc__ or "")


def is_exception(value):
    return isinstance(value, type) and issubclass(value, Exception)


def is_protocol(value):
    return typing.Protocol in getattr(value, "__bases__", ())


def sections(text):
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def described(text):
    """The names that head the entries of the sections on parameters and attributes."""
    found = sections(text)
    entries = "\n".join(found.get(title, "") for title in ("Parameters", "Other Parameters", "Attributes"))
    heads = re.findall(r"^(\S[^:\n]*?)(?: ?:.*)?$", entries, re.MULTILINE)
    return {name for head in heads for name in re.findall(r"\w+", head)}


def test_the_reading_of_a_docstring():
    text = "Does it.\n\nParameters\n----------\nS, A : int\n    Not H.\n**more\n\nReturns\n-------\nK : int\n"
    assert described(text) == {"S", "A", "more"}


@each_name
def test_the_parameters_are_described(module, name):
    value = getattr(module, name)
    if is_exception(value) or is_protocol(value) or typing.is_typeddict(value):  # nobody calls these
        assert docstring(value)
        return
    if dataclasses.is_dataclass(value) or hasattr(value, "model_fields"):  # a record may keep some fields to itself
        assert described(docstring(value)) or not inspect.signature(value).parameters
        return
    parameters = inspect.signature(getattr(value, "py_func", value)).parameters.values()
    names = {parameter.name for parameter in parameters if not parameter.name.startswith("_")}
    if described(docstring(value)) - names:  # it spells out what **options takes
        names.discard("options")
    assert names - described(docstring(value)) == set()


@each_name
def test_the_example_runs(module, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = getattr(module, name)
    members = vars(value).items() if isinstance(value, type) else ()
    methods = [getattr(value, member) for member, _ in members if not member.startswith("_") and hasattr(value, member)]
    texts = [docstring(value), *(docstring(method) for method in methods if inspect.isroutine(method))]
    assert is_exception(value) or ">>>" in sections(texts[0]).get("Examples", ""), "no Examples section"
    for text in texts:
        example = doctest.DocTestParser().get_doctest(text, {"__name__": "example"}, name, None, 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert runner.run(example).failed == 0
