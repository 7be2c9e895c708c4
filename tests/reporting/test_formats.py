"""Blocks as HTML, Markdown and SVG: text stays text, and the same document gives the same bytes."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from rfcheck.reporting.document import Chapter, Details, Figure, Heading, Items, Listing, Paragraph, Table, document_of
from rfcheck.reporting.markdown import markdown_of
from rfcheck.reporting.page import html_of
from rfcheck.reporting.svg import svg_of

AWKWARD = (
    '<blink title="x">a</blink> &amp; "b"',
    "a | b \\| *c* _d_ `e` ``` [f](g) ![h](i) ~~j~~",
    "costs $\\nonsense{$ or $5",
    "# 1",
    "- 2",
    "3. three",
    "4.",
    "> 5",
    "---",
    "{{ 6 * 7 }} <!-- 8 -->",
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.ids = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_data(self, text):
        self.texts.append(text.strip())


def figure(text, name="line"):
    def draw(canvas):
        axes = canvas.subplots()
        axes.loglog([1, 10, 100], [3, 1, 2], marker="o", label=text)
        axes.set_title(text)
        axes.set_xticks([1, 100], [text, "end"])
        axes.legend()

    return Figure(name, text, draw)


def document(text):
    """The text in eleven places, and as a figure's sentence."""
    blocks = [Heading(text), Paragraph(text), Items([text]), Listing(text), Table([text, "b"], [[text, "c"]], text)]
    return document_of(text, text, [Chapter("one", text, [Details(text, blocks), figure(text)])])


def as_page(text):
    return Parsed(html_of(document(text), {"line": "<svg></svg>"}).partition("</head>")[2])


def as_markdown(text):
    return Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown_of(document(text))))


@pytest.mark.parametrize("rendered", [as_page, as_markdown])
@pytest.mark.parametrize("text", AWKWARD)
def test_text_is_shown_as_written_and_makes_no_element(rendered, text):
    awkward, plain = rendered(text), rendered("plain")
    assert awkward.tags == plain.tags
    assert awkward.texts.count(text) == plain.texts.count("plain") >= 12


def test_a_line_break_does_not_end_a_markdown_row():
    assert as_markdown("a\n\nb").tags == as_markdown("plain").tags


@pytest.mark.parametrize("text", [AWKWARD[0], AWKWARD[2], AWKWARD[-1], "中文 0.123456"])
def test_labels_in_a_figure_stay_text(text):
    assert list(ElementTree.fromstring(svg_of(figure(text))).itertext()).count(text) == 3


def test_a_control_character_leaves_a_figure_well_formed_and_powers_of_ten_typeset():
    drawing = "".join(ElementTree.fromstring(svg_of(figure("a\x00b"))).itertext())
    assert "a\ufffdb" in drawing
    assert "mathdefault" not in drawing


def test_figures_repeat_exactly_and_share_no_id():
    first, again, other = (svg_of(figure("x", name)) for name in ("one", "one", "two"))
    assert first == again
    assert Parsed(first).ids
    assert not set(Parsed(first).ids) & set(Parsed(other).ids)


def test_figures_get_safe_and_distinct_file_names_and_empty_chapters_go():
    figures = [figure("", "../A b"), Details("", [figure("", "a-b")]), figure("", "中")]
    whole = document_of("", "", [Chapter("empty", "", []), Chapter("full", "", figures)])
    assert [chapter.id for chapter in whole.chapters] == ["full"]
    assert [shown.name for shown in whole.figures] == ["a-b", "a-b-2", "figure"]
