"""Print each figure as a row of a Markdown table, as soon as it is known."""

from collections.abc import Sequence
from statistics import median


def spread(seconds: Sequence[float]) -> str:
    scale, unit = (1, "s") if median(seconds) >= 0.5 else (1000, "ms")
    return f"{median(seconds) * scale:.3g} {unit} ({min(seconds) * scale:.3g} to {max(seconds) * scale:.3g})"


class Results:
    def __init__(self) -> None:
        self.missed: list[str] = []
        print("| Measure | Result | Target | |\n|---|---|---|---|", flush=True)

    def note(self, measure: str, result: str) -> None:
        print(f"| {measure} | {result} | | |", flush=True)

    def check(self, measure: str, value: float, limit: float, unit: str = "") -> None:
        if value > limit:
            self.missed.append(measure)
        result, target = f"{value:.4g} {unit}".strip(), f"{limit:g} {unit}".strip()
        print(f"| {measure} | {result} | at most {target} | {'MISSED' if value > limit else 'met'} |", flush=True)
