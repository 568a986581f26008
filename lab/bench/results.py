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
        self._row(measure, f"{value:.4g} {unit}".strip(), f"{limit:g} {unit}".strip(), is_missed=value > limit)

    def compare(self, measure: str, values: Sequence[float], floors: Sequence[float], limit: float | None) -> None:
        """Take each round's own ratio: the machine's speed drifts more between rounds than within one."""
        ratios = [value / floor for value, floor in zip(values, floors, strict=True)]
        result = f"{median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"
        if limit is None:
            self.note(measure, result)
        else:
            self._row(measure, result, f"{limit:g} times", is_missed=median(ratios) > limit)

    def _row(self, measure: str, result: str, target: str, *, is_missed: bool) -> None:
        self.missed += [measure] * is_missed
        print(f"| {measure} | {result} | at most {target} | {'MISSED' if is_missed else 'met'} |", flush=True)
