"""Run one reader under atheris: READER SCRATCH_FOLDER [libFuzzer's flags]."""

import sys
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["approver"]):
    from lab.fuzz import mutating, readers


def main(name: str, scratch: str, *flags: str) -> None:
    reader, corpus = readers.READERS[name], Path(scratch, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(reader.seeds()):
        (corpus / str(number)).write_bytes(seed)
    # Fuzz() puts the real Mutate in place.
    mutate = partial(mutating.mutate, reader.reshape, lambda data, limit: atheris.Mutate(data, limit))
    atheris.Setup([name, str(corpus), *flags], partial(reader.read, Path(scratch, "input")), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
