"""A limit on how often something may be reported."""


class Allowance:
    """Allows a burst of `size`, and then one every `seconds_each`."""

    def __init__(self, size: int, seconds_each: float) -> None:
        self._size = size
        self._seconds_each = seconds_each
        self._empty_at = -float("inf")

    def take(self, now: float) -> bool:
        empty_at = max(self._empty_at, now - self._size * self._seconds_each) + self._seconds_each
        if empty_at <= now:
            self._empty_at = empty_at
        return empty_at <= now
