"""Errors whose text is a sentence for the operator, with cause and remedy."""


class ApproverError(Exception):
    """A command cannot go on. Printed without a traceback, with exit status 2."""


class InputError(ApproverError):
    """A settings file, host list, dump or flag is unusable."""


class SourceError(ApproverError):
    """An outside system gave no usable answer. The text never holds a credential."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
