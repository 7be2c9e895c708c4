"""A MkDocs hook that makes links out of docs/ work on the site, as they do in the repository.

Each file that a page links to is copied under repository/, and code and folders become pages there.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
COPIES = "repository"
# Code comes first, so that f[i](x) in it is not taken for a link.
LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?![a-z]+:|#)(?P<path>[^)#\s]+)", re.DOTALL)


def place_on_site(path):
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"{COPIES}/{path.relative_to(ROOT).as_posix()}" + ".md" * (path.is_dir() or path.suffix == ".py")


def relink(text, source, linked):
    """The text of the file `source` with its links led to the site's copies. Their files are added to `linked`."""

    def replace(match):
        if not match["path"] or not (target := (source.parent / match["path"]).resolve()).exists():
            return match[0]  # MkDocs reports a broken link
        linked.append(target)
        return "](" + Path(os.path.relpath(place_on_site(target), Path(place_on_site(source)).parent)).as_posix()

    return LINK.sub(replace, text)


def render(path, linked):
    title = f"# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        names = sorted(child.name for child in path.iterdir() if child.name[0] not in "._")
        return relink(title + "".join(f"- [{name}]({path.name}/{name})\n" for name in names), path, linked)
    if path.suffix == ".py":
        return f"{title}````python\n{path.read_text(encoding='utf-8')}````\n"
    if path.name == "index.html":  # a report, whose page links to its witnesses
        linked += path.parent.glob("witnesses/*")
    return relink(path.read_text(encoding="utf-8"), path, linked) if path.suffix == ".md" else path.read_bytes()


def on_files(files, config):
    linked, seen = [], set()
    for page in files.documentation_pages():
        page.content_string = relink(page.content_string, Path(page.abs_src_path).resolve(), linked)
    while linked:
        if (path := linked.pop()) not in seen and not path.is_relative_to(DOCS):
            seen.add(path)
            content = render(path, linked)
            files.append(
                File.generated(config, place_on_site(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV)
            )
    return files
