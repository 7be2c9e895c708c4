"""Fills reference.md with every public name and its live docstring, so that the page cannot fall behind.

MkDocs loads this as a hook, and mkdocstrings as an extension of Griffe.
"""

import inspect
import typing
from itertools import groupby

import griffe

import rfcheck
import rfcheck.lemmas

MARKER = "<!-- public names -->"
# A name's section follows from the package that defines it.
SECTIONS = {
    "Checking": ("api", "checking", "engine", "testing"),
    "Algorithms": ("algorithms",),
    "Lemmas and claims": ("lemmas", "claims"),
    "Models and planning": ("mdp", "planning"),
    "Worst cases": ("oracles",),
    "Reports and comparisons": ("reports", "reporting"),
}
OTHERS = "Errors and warnings"


def public_names():
    """For the path at which each name is defined: the name as users write it, and its value."""
    found = {}
    for module in (rfcheck, rfcheck.lemmas):
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            is_alias = typing.get_origin(value) is not None
            home = f"rfcheck.{rfcheck._HOMES[name]}" if is_alias else value.__module__
            found.setdefault(f"{home}.{name}", (f"{module.__name__}.{name}", None if is_alias else value))
    return found


class LiveDocstrings(griffe.Extension):
    """Griffe reads the source, where a docstring lacks what a decorator such as `published` adds to it."""

    def on_package(self, *, pkg, loader, **_):
        parsing = {"parser": loader.docstring_parser, "parser_options": loader.docstring_options}
        for path, (_, value) in public_names().items():
            if value is not None and value.__doc__:
                found = pkg[path.removeprefix("rfcheck.")]
                found = found.final_target if found.is_alias else found
                text = inspect.cleandoc(value.__doc__).replace("of ``c``", "of c")  # a type is shown as code already
                found.docstring = griffe.Docstring(text, parent=found, **parsing)
                for section in found.docstring.parsed:
                    if isinstance(section, griffe.DocstringSectionParameters | griffe.DocstringSectionOtherParameters):
                        section.value = list(join_shared(section.value))


def join_shared(parameters):
    """Griffe repeats a description for each of the parameters that share it."""
    for description, group in groupby(parameters, lambda parameter: parameter.description):
        shared = list(group)
        if description and len(shared) > 1:
            shared = [griffe.DocstringParameter(", ".join(each.name for each in shared), description=description)]
        yield from shared


def on_page_markdown(markdown, **_):
    if MARKER not in markdown:
        return markdown
    sections = {title: [] for title in (*SECTIONS, OTHERS)}
    for path, (name, _) in public_names().items():
        title = next((title for title, packages in SECTIONS.items() if path.split(".")[1] in packages), OTHERS)
        sections[title].append(f"::: {path}\n    options: {{heading: {name}, toc_label: {name.rpartition('.')[2]}}}\n")
    return markdown.replace(
        MARKER, "\n".join(f"## {title}\n\n" + "\n".join(items) for title, items in sections.items())
    )
