"""Chooses the costliest CPU calls, and has another process time them again under other settings.

That process cannot disturb the program, and an op that crashes it costs only the measurements.
"""

import json
import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._terminal import progress

Site = dict[str, Any]

MOST_SITES = 16
LEAST_SECONDS = 2e-3
LONGEST_CALL = 8  # seconds
TIME_LIMIT = 90
MOST_KIN_RATIO = 4


def _can_rebuild(argument: dict[str, Any]) -> bool:
    if argument["items"]:
        return all(map(_can_rebuild, argument["items"]))
    if argument["dtype"]:
        made_up = "float" in argument["dtype"] or not argument["sizes"]
        return argument["device"] == "cpu" and (made_up or bool(argument["sample"]))
    return bool(argument["literal"])


def _each(site: Site) -> float:
    return float(max(site["host"], 1e-9) / max(site["calls"], 1))


def _kin(site: Site) -> object:
    """Calls that differ only in their sizes."""
    line = (
        max(site["places"], key=lambda place: place["seconds"])["where"] if site["places"] else ""
    )
    kinds = [(argument["dtype"], len(argument["sizes"])) for argument in site["arguments"]]
    return site["op"], site["overload"], site["backward"], line, *kinds


def _chosen(profile: dict[str, Any]) -> list[Site]:
    """The costliest sites. One with many kin stands for them, even if it costs little itself."""
    sites = sorted(profile["sites"], key=lambda site: -site["host"])
    least = max(LEAST_SECONDS, 0.01 * sum(site["host"] for site in sites))
    families: dict[object, list[Site]] = {}
    for site in sites:
        if (
            20e-6 < _each(site) < LONGEST_CALL
            and site["op"].startswith(("aten::", "torchvision::"))
            and site["arguments"]
            and all(map(_can_rebuild, site["arguments"]))
        ):
            families.setdefault(_kin(site), []).append(site)
    # What each replay would tell about.
    worth = [
        (max(sum(member["host"] for member in family) / (1 + rank) ** 2, site["host"]), site)
        for family in families.values()
        for rank, site in enumerate(family)
    ]
    worth.sort(key=lambda pair: -pair[0])
    chosen = [site for seconds, site in worth if seconds >= least][:MOST_SITES]
    cpus = profile["limits"]["cpus"]
    alone = profile["processes"] + profile["workers"] == 1
    return [
        {
            **site,
            "retune": cpus
            if site["threads"] > cpus or (alone and 2 * site["threads"] <= cpus)
            else 0,
        }
        for site in chosen
    ]


def _optimizers(profile: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """Those that optimizers.py has described, and whose steps cost enough."""
    least = max(LEAST_SECONDS, 0.03 * sum(site["host"] for site in profile["sites"]))
    found = {}
    for path in folder.glob("*.optimizer"):
        with suppress(ValueError):  # its process was killed as it wrote
            described = json.loads(path.read_text())
            found[described["key"]] = described
    costs = profile["optimizers"]
    return [
        it
        for name, it in found.items()
        if name in costs and costs[name]["steps"]["seconds"] >= least
    ]


def _share_with_kin(sites: list[Site], measured: dict[object, Any]) -> None:
    """A site without a replay gets the ratios of a kin whose calls take a similar time."""

    replayed: dict[object, list[Site]] = {}
    for site in sites:
        if site["key"] in measured:
            site["replay"] |= measured[site["key"]]
            replayed.setdefault(_kin(site), []).append(site)
    for site in sites:
        if site["key"] not in measured and (kin := replayed.get(_kin(site))):
            distance, _, nearest = min(
                (abs(math.log(_each(site) / _each(it))), it["key"], it) for it in kin
            )
            if distance < math.log(MOST_KIN_RATIO) and site["host"] < nearest["host"]:
                scale = _each(site) / _each(nearest)
                site["replay"] = {
                    name: value * scale if isinstance(value, float) else value
                    for name, value in nearest["replay"].items()
                }


def measure(profile: dict[str, Any], folder: Path) -> None:
    """Fills in the `replay` of the sites that it can."""
    if not (chosen := _optimizers(profile, folder) + _chosen(profile)):
        return
    (folder / "requests").write_text(json.dumps(chosen))
    results = folder / "replays"
    results.touch()
    ours = (
        "CLIFFLESS",
        "CLIFFLESS_GRAPH",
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
    _share_with_kin(profile["sites"], measured)
    for name, optimizer in profile["optimizers"].items():
        optimizer["replay"] |= measured.get(name, {})
