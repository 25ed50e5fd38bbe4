"""The `torch.backends` entry point, which every `import torch` calls.

It stands outside the package so that nothing of Cliffless is imported unless CLIFFLESS asks for
it, and no fault of ours can break that import.
"""

import os
import sys


def autoload() -> None:
    if os.environ.get("CLIFFLESS", "").strip().lower() not in ("1", "true", "yes", "on"):
        return
    try:
        import cliffless

        cliffless.enable()
    except Exception as error:
        if sys.stderr is not None:
            print(f"cliffless: warning: running without Cliffless: {error}", file=sys.stderr)
