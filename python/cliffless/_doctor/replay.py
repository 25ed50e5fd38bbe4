"""Chooses the costliest CPU calls, and has another process time them again under other settings.

That process cannot disturb the program, and an op that crashes it costs only the measurements.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from .._terminal import progress

Site = dict[str, Any]

MOST_SITES = 16
LEAST_SECONDS = 2e-3
LONGEST_CALL = 8  # seconds
TIME_LIMIT = 90


def _can_rebuild(argument: dict[str, Any]) -> bool:
    if argument["items"]:
        return all(map(_can_rebuild, argument["items"]))
    if argument["dtype"]:
        made_up = "float" in argument["dtype"] or not argument["sizes"]
        return argument["device"] == "cpu" and (made_up or bool(argument["sample"]))
    return bool(argument["literal"])


def _chosen(profile: dict[str, Any]) -> list[Site]:
    sites = sorted(profile["sites"], key=lambda site: -site["host"])
    least = max(LEAST_SECONDS, 0.01 * sum(site["host"] for site in sites))
    cpus = profile["limits"]["cpus"]
    alone = profile["processes"] + profile["workers"] == 1
    chosen = []
    for site in sites:
        each = site["host"] / max(site["calls"], 1)
        retune = site["threads"] > cpus or (alone and 2 * site["threads"] <= cpus)
        asks = (
            site["covered"]
            or retune
            or site["denormal_share"] > 0.05
            or site["faults"] > 0
            or site["calls"] == 1
        )
        if (
            asks
            and site["host"] >= least
            and 20e-6 < each < LONGEST_CALL
            and site["op"].startswith(("aten::", "torchvision::"))
            and site["arguments"]
            and all(map(_can_rebuild, site["arguments"]))
        ):
            chosen.append({**site, "retune": cpus if retune else 0})
    return chosen[:MOST_SITES]


def measure(profile: dict[str, Any], folder: Path) -> None:
    """Fills in the `replay` of the sites that it can."""
    if not (chosen := _chosen(profile)):
        return
    (folder / "requests").write_text(json.dumps(chosen))
    results = folder / "replays"
    results.touch()
    ours = (
        "CLIFFLESS",
        "_CLIFFLESS_DOCTOR",
        "CLIFFLESS_VERBOSE",
        "CLIFFLESS_EXCLUDE",
        "CLIFFLESS_POOL",
    )
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"CLIFFLESS_PLANS": str(folder / "plans.json"), "CLIFFLESS_TUNE": "1"}
    command = [sys.executable, "-m", "cliffless._doctor.replayer", str(folder)]
    with progress(f"replaying the {len(chosen)} costliest calls (Ctrl-C skips this)"):
        try:
            run = subprocess.run(
                command,
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT,
                check=False,
            )
            fault = run.returncode and f"their process ended with status {run.returncode}"
        except subprocess.TimeoutExpired:
            fault = f"they took over {TIME_LIMIT} s"
        except KeyboardInterrupt:
            fault = "they were interrupted"
    if fault:
        profile["notes"].append(f"warning: not all calls were replayed: {fault}.")
    lines = results.read_text().splitlines(keepends=True)
    measured = dict(json.loads(line) for line in lines if line.endswith("\n"))
    for site in profile["sites"]:
        site["replay"] |= measured.get(site["key"], {})
