"""Time online-sgd beside its peers. Tables go to standard output, and progress to standard error."""

import argparse
import shutil
import sys
from contextlib import ExitStack

from . import report
from .harness import Lab
from .rows import LARGE, OTHERS, SETUPS, SMALL, SPEED, Race
from .workloads import SHAPES, Workload

ROWS = SPEED | OTHERS


def rounds(title, measures, repeats):
    """Each measure's results. They take turns, and every other round goes backwards."""
    results = {name: [] for name in measures}
    for number in range(repeats):
        for name in list(measures)[:: -1 if number % 2 else 1]:
            results[name].append(measures[name]())
            print(f"{title}, {name}: {results[name][-1]}", file=sys.stderr)
    return results


def race(lab, row, workload, options):
    setups = [setup for setup in row.targets if setup in (options.setups or SETUPS)]
    contestants = {"peer": row.peer} | {setup: row.ours(**SETUPS[setup]) for setup in setups}
    with ExitStack() as stack:
        measures = {name: stack.enter_context(one(lab, workload)) for name, one in contestants.items()}
        runs = rounds(f"{row.title}, {workload.shape}", measures, options.repeats)
    title = row.title, workload.shape, workload.count
    comparisons = []
    for setup in setups:
        comparison = report.Comparison(
            *title, setup, runs[setup], row.peer_name, runs["peer"], row.targets[setup]
        )
        if comparison.missed and row.stages:
            with row.stages(lab, workload, **SETUPS[setup]) as (measure, _):
                comparison = comparison._replace(
                    stages=rounds("stages", {setup: measure}, options.repeats)[setup]
                )
        comparisons.append(comparison)
    return comparisons


def figures(lab, row, workload, options):
    setups = options.setups or row.setups
    measures = {setup: lambda s=setup: row.measure(lab, workload, **SETUPS[s]) for setup in setups}
    return [
        report.Figure(name, setup, workload.count, values, limit)
        for setup, results in rounds(row.measure.__name__, measures, options.repeats).items()
        for (name, limit), values in zip(row.limits.items(), zip(*results, strict=True), strict=True)
    ]


def parse():
    setups = {name.split()[0].lower(): name for name in SETUPS}
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(SPEED)} (the default); {', '.join(OTHERS)}; all")
    add("--shape", action="append", choices=SHAPES, help="Race on this workload instead of the row's own.")
    add("--setup", action="append", choices=setups, help="Measure only this setup of ours.")
    add("--scale", type=float, default=1, help="Multiply each row's number of examples.")
    add("--examples", type=int, help="Use exactly this many examples in every row.")
    add("--seconds", type=int, default=2, help="The length of one HTTP load (default 2).")
    add("--repeats", type=int, default=3, help="The number of rounds (default 3).")
    add("--chart", metavar="FILE.png", help="Also draw the ratios.")
    options = parser.parse_args()
    options.rows = list(ROWS) if "all" in options.rows else options.rows or list(SPEED)
    options.setups = [setups[name] for name in options.setup or ()]
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"no row {', '.join(unknown)}; there are {', '.join(ROWS)}")
    if "predict" in options.rows and not shutil.which("wrk"):
        parser.error("the row predict needs wrk: apt-get install wrk, or brew install wrk")
    return options


def main():
    options, comparisons, values = parse(), [], []
    with Lab(options.seconds) as lab:

        def workload(row, shape):
            scaled = row.examples and max(50, int(row.examples * options.scale / SHAPES[shape].size))
            return Workload(shape, options.examples or scaled, lab.folder)

        try:
            for row in map(ROWS.get, options.rows):
                if isinstance(row, Race):
                    for shape in options.shape or row.shapes:
                        comparisons += race(lab, row, workload(row, shape), options)
                else:
                    values += figures(lab, row, workload(row, "dense"), options)
        finally:
            # A failure or Ctrl-C in one row does not cost the minutes spent on the others.
            print(report.markdown(comparisons, values))
            usual = [c for c in comparisons if c.target and c.examples not in (SMALL, LARGE)]
            if options.chart and comparisons:
                report.chart(usual or comparisons, options.chart)


if __name__ == "__main__":
    main()
