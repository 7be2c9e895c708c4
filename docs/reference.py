"""A MkDocs hook that fills reference.md with every public name, so that the page cannot fall behind."""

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
    "Reports and comparisons": ("reports", "reporting", "studies"),
}
OTHERS = "Errors and warnings"


def on_page_markdown(markdown, **_):
    if MARKER not in markdown:
        return markdown
    sections, seen = {title: [] for title in (*SECTIONS, OTHERS)}, set()
    for module in (rfcheck, rfcheck.lemmas):
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            home = getattr(value, "__module__", module.__name__)
            path = f"{home}.{getattr(value, '__name__', name)}"
            if path not in seen:
                seen.add(path)
                title = next((title for title, packages in SECTIONS.items() if home.split(".")[1] in packages), OTHERS)
                label = f"{module.__name__}.{name}"
                sections[title].append(f"::: {path}\n    options: {{heading: {label}, toc_label: {name}}}\n")
    return markdown.replace(
        MARKER, "\n".join(f"## {title}\n\n" + "\n".join(items) for title, items in sections.items())
    )
