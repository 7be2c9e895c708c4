"""A table as LaTeX. Every cell is text, whatever markup is in it."""

import re

from rfcheck.reporting.document import Table
from rfcheck.reporting.svg import printable

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, these two would be read as its options
    "*": "{*}",
    "–": r"\textendash{}",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LETTERS = "αβγδεζηθικλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ"
_ESCAPES |= {letter: f"$\\{name}$" for letter, name in zip(_LETTERS, _GREEK.split(), strict=True)}
_ESCAPES |= {low: f"$_{digit}$" for digit, low in enumerate("₀₁₂₃₄₅₆₇₈₉")}


def escape(text: str) -> str:
    plain = "".join(_ESCAPES.get(character, character) for character in printable(" ".join(text.split())))
    return re.sub(r"([-'`,!?])(?=[-'`,])", r"\1{}", plain)  # these pairs are ligatures


def tabular(table: Table, labels: int = 2) -> str:
    """The first `labels` columns are names. The rest are numbers, in which 1e9 is set as a power of ten."""

    def row(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def metric(cell: str) -> str:
        return re.sub(r"(?<=[\d)])e(-?\d+)", r"${}\\times10^{\1}$", escape(cell)).replace("$$", "")

    body = [row([*map(escape, cells[:labels]), *map(metric, cells[labels:])]) for cells in map(list, table.rows)]
    alignment = "l" * labels + "r" * (len(table.columns) - labels)
    lines = [r"\hline", row(list(map(escape, table.columns))), r"\hline", *body, r"\hline"]
    return "\n".join([f"% {escape(table.caption)}", rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}", ""])
