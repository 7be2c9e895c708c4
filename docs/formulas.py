"""A MkDocs hook that keeps the subscript in V̂_h, whose underscore Python-Markdown takes for the start of italics."""

import re

_AFTER_A_HAT = re.compile(r"(?P<code>```.*?```|`[^`\n]*`|^    [^\n]*)|(?<=[\u0300-\u036f])_", re.DOTALL | re.MULTILINE)


def on_page_markdown(markdown, **_):
    return _AFTER_A_HAT.sub(lambda match: match["code"] or r"\_", markdown)
