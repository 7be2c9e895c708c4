"""Large counts as people write them."""


def count(number: float) -> str:
    """As 4,000 or 5.8e9."""
    return f"{number:,.0f}" if number < 1e6 else f"{number:.2g}".replace("e+0", "e").replace("e+", "e")
