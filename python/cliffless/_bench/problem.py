"""Reads the problem strings that logs, statistics and the plan store show."""

import re
from collections.abc import Iterable

DTYPES = {
    "f32": "float32",
    "f64": "float64",
    "f16": "float16",
    "bf16": "bfloat16",
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
}


class ProblemError(ValueError):
    """A problem string that cannot be read or run."""


class Problem:
    """The words of one string. Each is taken once, and `finish` objects to any that are left."""

    def __init__(self, text: str) -> None:
        words = text.split()
        if not words:
            raise ProblemError("the problem is empty")
        self.op = words[0]
        self._words: dict[str, str | None] = {}
        for word in words[1:]:
            name, equals, value = word.partition("=")
            if name in self._words:
                raise ProblemError(f"{name} is given twice")
            self._words[name] = value if equals else None
        dtypes = [full for short, full in DTYPES.items() if self.flag(short)]
        if len(dtypes) > 1:
            raise ProblemError("more than one dtype is given")
        self.dtype = dtypes[0] if dtypes else "float32"

    def has(self, name: str) -> bool:
        return name in self._words

    def flag(self, name: str) -> bool:
        if self._words.get(name) is not None:
            raise ProblemError(f"{name} takes no value")
        return self._words.pop(name, "absent") is None

    def ignore(self, name: str) -> None:
        self._words.pop(name, None)

    def _value(self, name: str, default: str | None) -> str:
        value = self._words.pop(name, default)
        if value is None:
            raise ProblemError(f"{self.op} needs a value for {name}, as {name}=...")
        return value

    def sizes(self, name: str, default: int | None = None, least: int = 1) -> list[int]:
        value = self._value(name, None if default is None else str(default))
        if not re.fullmatch(r"[0-9]{1,10}(x[0-9]{1,10})*", value):
            raise ProblemError(f"{name}={value} is not a number, or sizes such as 8x3x224x224")
        sizes = [int(size) for size in value.split("x")]
        if min(sizes) < least:
            raise ProblemError(f"{name}={value} has a value below {least}")
        return sizes

    def number(self, name: str, default: int, most: int = 1 << 24) -> int:
        number, *more = self.sizes(name, default)
        if more or number > most:
            raise ProblemError(f"{name} takes one number, up to {most}")
        return number

    def choice(self, name: str, choices: Iterable[str], default: str | None = None) -> str:
        """The default is the first choice, unless one is given."""
        known = list(choices)
        value = self._value(name, default or known[0])
        if value not in known:
            raise ProblemError(f"{name}={value} is not one of {', '.join(known)}")
        return value

    def finish(self) -> None:
        if self._words:
            raise ProblemError(f"{self.op} has no setting {next(iter(self._words))!r}")
