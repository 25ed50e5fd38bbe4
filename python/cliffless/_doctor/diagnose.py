"""`with cliffless.diagnose()`."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from . import recording
from .report import Report


@contextmanager
def diagnose(*, verify: bool = False, skip: float = 0, replay: bool = True) -> Iterator[Report]:
    """Records the block's ops, and yields a report that is filled in when the block ends.

    `verify` checks sampled calls against float64 on the CPU. `skip` leaves out that many seconds
    from the first op on. `replay` times the costliest calls again in another process, which takes
    some seconds; `slow-kernel`, `threads` and `denormals` rely on it.
    """
    if not 0 <= skip < math.inf:
        raise ValueError(f"diagnose: skip is {skip}, expected a number of seconds from 0 up")
    with tempfile.TemporaryDirectory(prefix="cliffless-", ignore_cleanup_errors=True) as folder:
        settings = recording.Settings(folder, skip=skip, verify=verify)
        if not recording.start(settings):
            raise RuntimeError("diagnose: this process is being recorded already")
        report = Report()
        os.environ[recording.VARIABLE] = settings.text()  # for workers that are spawned
        try:
            yield report
        finally:
            os.environ.pop(recording.VARIABLE, None)
            recording.stop()
            recording.freeze(settings)
            report.data = recording.report(settings, "diagnose()", replaying=replay).data
