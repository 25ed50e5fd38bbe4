"""Messages and progress. Both go to standard error, which leaves a program's output alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def printable(text: str) -> str:
    """A name from a program, a trace or a file must not steer the terminal, or start a line."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def say(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # a message that nobody reads must not end the program
            print(f"cliffless: {message}", file=sys.stderr, flush=True)


@contextmanager
def progress(message: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner and the elapsed time on a terminal, and plain lines elsewhere.

    Yields a function that replaces the message.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        say(message)
        yield say
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("cliffless: {task.description}", markup=False)
    with Progress(
        SpinnerColumn(),
        text,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        task = display.add_task(message)
        yield lambda description: display.update(task, description=description)
