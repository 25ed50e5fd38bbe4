"""What each op covers, as its table in the core declares."""

from . import _core


def served(op: str) -> list[str]:
    """PyTorch's ops that it serves, for all of their arguments or for some."""
    whole, in_part, _ = _core.coverage()[op]
    return list(dict.fromkeys(f"{whole} {in_part}".split()))


def functions(op: str) -> list[str]:
    """What its problem strings may give as `function`."""
    return _core.coverage()[op][2]
