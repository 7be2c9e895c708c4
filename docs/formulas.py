"""A MkDocs hook that keeps the subscripts of V̂_h and V*_h, whose underscores Python-Markdown takes for italics."""

import re

_SUBSCRIPT = re.compile(r"(?P<code>```.*?```|`[^`\n]*`|^    [^\n]*)|(?<=[*\u0300-\u036f])_", re.DOTALL | re.MULTILINE)


def on_page_markdown(markdown, **_):
    return _SUBSCRIPT.sub(lambda match: match["code"] or r"\_", markdown)
