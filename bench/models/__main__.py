"""Races whole models: python -m bench.models [WORKLOAD ...]. Needs requirements/bench.txt."""

import dataclasses
import json
import sys
from functools import partial
from pathlib import Path

from .. import page
from .contenders import CONTENDERS
from .race import Result, race
from .report import Results, details, draw, speed_ups, versions
from .workloads import GRAPHS, LANGUAGE, VISION, WORKLOADS


def main() -> None:
    parser = page.argument_parser("bench.models", __doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    suite = parser.add_mutually_exclusive_group()
    suite.add_argument("--language", action="store_true", help="transformers in place of vision")
    suite.add_argument("--graphs", action="store_true", help="the models that can run as graphs")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--json", type=Path, help="keeps the results; those in it are not run again"
    )
    parser.add_argument("--plot", type=Path, help="where to draw the chart")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {options.rounds}")
    if options.write and options.workloads:
        parser.error("--write replaces whole tables, so it takes no workloads")

    results: Results = {}
    if options.json and options.json.exists():
        for workload, row in json.loads(options.json.read_text()).items():
            results[workload] = {name: Result(**fields) for name, fields in row.items()}
    usual = GRAPHS if options.graphs else LANGUAGE if options.language else VISION
    for workload in options.workloads or usual:
        if workload not in results:
            print(f"racing {workload}", file=sys.stderr)
            names = [name for name in options.contenders if name in WORKLOADS[workload].contenders]
            results[workload] = race(workload, names, options.rounds)
            if options.json:
                options.json.write_text(json.dumps(results, default=dataclasses.asdict))
    results = {workload: results[workload] for workload in WORKLOADS if workload in results}
    for workload, row in results.items():
        for name, result in row.items():
            if result.failure:
                print(f"{name} on {workload}: {result.failure}", file=sys.stderr)
    publish = partial(
        page.publish, program=parser.prog, write=options.write, versions=versions(results)
    )
    if options.graphs:
        publish("graphs", speed_ups(results, "graph"), *details(results))
    elif options.language:
        publish("language", speed_ups(results), *details(results))
    else:
        publish("models", speed_ups(results))
        publish("model-details", *details(results))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
