"""The `torch.backends` entry point, which every `import torch` calls.

It stands outside the package so that nothing of Cliffless is imported unless the environment asks
for it, and no fault of ours can break that import.
"""

import os
import sys


def autoload() -> None:
    try:
        switch = os.environ.get("CLIFFLESS") or os.environ.get("CLIFFLESS_GRAPH", "")
        if switch.strip().lower() in ("1", "true", "yes", "on"):
            import cliffless

            cliffless.enable()
        if setting := os.environ.get("_CLIFFLESS_TRY"):
            from cliffless._trial import probe

            probe.join(setting)
        if settings := os.environ.get("_CLIFFLESS_DOCTOR"):
            from cliffless._doctor import recording

            recording.join(settings)
    except Exception as error:
        if sys.stderr is not None:
            print(f"cliffless: warning: running without Cliffless: {error}", file=sys.stderr)
