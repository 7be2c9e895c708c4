"""Guarantees for rewards that total at most 1 on every path, for a variant of your own to make.

Zhang, Du and Ji (2021) reach this rate with SSTP, of which sstp.py is a reconstruction.
"""

from typing import Any

from rfcheck import Guarantee, TotalAtMostOne

SOURCE = "Zhang, Du and Ji (2021), abstract"


def rate(c: Any) -> float:
    """S²A/ε². The published bound has a further unnamed power of log(SAH/ε), which the measured constant takes up."""
    return c.S**2 * c.A / c.epsilon**2


GUARANTEES = (
    Guarantee("pac", rewards=TotalAtMostOne(), source=SOURCE),
    Guarantee("stopping-time", rate, open_constant=True, source=SOURCE),
)
