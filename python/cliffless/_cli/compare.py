"""Rank the ops that changed between two reports or traces."""

import argparse
import json
import math
import re
from operator import itemgetter
from pathlib import Path

from .._doctor import text
from .._doctor.report import VERSION, ReportError, from_trace
from .._terminal import printable
from .reporting import show

LARGEST_REPORT = 256 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="BEFORE", help="a JSON report or a trace")
    parser.add_argument("after", type=Path, metavar="AFTER")
    parser.add_argument("--top", type=int, default=12, metavar="N", help="rows (default: 12)")


def _report_in(path: Path) -> text.Data | None:
    """None if the file does not look like a report."""
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_REPORT:
            return None
        with path.open("rb") as file:
            head = file.read(1 << 16).replace(b"\0", b"")
        if b'"traceEvents"' in head or not re.search(rb'"(version|true_seconds)"\s*:', head):
            return None
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise ReportError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ReportError(f"{path} is a damaged report: {error}") from error
    return data if isinstance(data, dict) and "traceEvents" not in data else None


def _ops_in(path: Path) -> dict[str, tuple[int, float]]:
    """Calls and true seconds, by outermost op: those have the same names on every device."""
    data = _report_in(path) or from_trace(path).data
    try:
        if data["version"] > VERSION:
            raise ReportError(f"{path} has format {data['version']}, from a newer Cliffless")
        ops = {
            str(row["op"]): (int(row["calls"]), float(row["true_seconds"]))
            for row in text.by_op(data, itemgetter("op"))
        }
        for note in data["notes"]:
            if str(note).startswith("warning: "):
                show(printable(f"{path}: {note}"))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ReportError(f"{path} is not a Cliffless report: {error!r}") from error
    if not all(0 <= seconds < math.inf for _, seconds in ops.values()):
        raise ReportError(f"{path} is a damaged report: a time is negative or not finite")
    return ops


def _total(ops: dict[str, tuple[int, float]]) -> tuple[int, float]:
    return sum(calls for calls, _ in ops.values()), sum(seconds for _, seconds in ops.values())


def _change(before: float, after: float) -> str:
    if not (before and after):
        return "new" if after else "gone" if before else "same"
    ratio = max(after / before, before / after)
    return "same" if ratio < 1.05 else f"{ratio:.1f}x {'slower' if after > before else 'faster'}"


def main(options: argparse.Namespace) -> int:
    before, after = _ops_in(options.before), _ops_in(options.after)
    rows = [
        (op, *before.get(op, (0, 0)), *after.get(op, (0, 0))) for op in sorted({*before, *after})
    ]
    rows.sort(key=lambda row: -abs(row[4] - row[2]))
    rows[max(options.top, 0) :] = [("(all ops)", *_total(before), *_total(after))]
    cells = [
        [
            ("+" if new >= old else "-") + text.duration(abs(new - old)),
            text.duration(old),
            text.duration(new),
            _change(old, new),
            f"{old_calls}" if old_calls == new_calls else f"{old_calls} to {new_calls}",
            op[:80],
        ]
        for op, old_calls, old, new_calls, new in rows
    ]
    lines = text.table(["change", "before", "after", "ratio", "calls", "op"], cells, 5)
    show("\n".join(map(printable, lines)))
    return 0
