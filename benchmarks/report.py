"""Results as Markdown tables and as a chart."""

import os
import platform
from importlib.metadata import version
from statistics import median
from typing import NamedTuple

PACKAGES = ("online-sgd", "numba", "vowpalwabbit", "river", "scikit-learn", "confluent-kafka", "kafka-python")
COLOURS = {"Adam + EMA": "#2a6fdb", "default": "#e08a1e", "SGD + EMA": "#2f9e77"}
TICKS = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)


class Comparison(NamedTuple):
    title: str
    shape: str
    examples: int
    setup: str
    ours: list  # a Run for each round
    peer_name: str
    peer: list
    target: float | None
    stages: list | None = None  # ours, for each round

    @property
    def ratios(self):
        """Within each round, so that a slow spell of the machine falls on both sides."""
        return [ours.rate / peer.rate for ours, peer in zip(self.ours, self.peer, strict=True)]

    @property
    def missed(self):
        return self.target is not None and median(self.ratios) < self.target


class Figure(NamedTuple):
    name: str
    setup: str
    examples: int
    values: list
    limit: float | None


def _number(value):
    size, suffix = next(((s, x) for s, x in [(1e6, "M"), (1e3, "k")] if value >= s * 0.9995), (1, ""))
    return f"{value / size:.3g}{suffix}"


def _spread(values):
    if len(values) == 1:
        return _number(values[0])
    return f"{_number(median(values))} ({_number(min(values))} to {_number(max(values))})"


def _verdict(target, holds):
    return "" if target is None else f"{target:g}, {'met' if holds(target) else '**missed**'}"


def table(lines):
    rows = [lines[0].keys(), ["---"] * len(lines[0]), *(line.values() for line in lines)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _comparison(c):
    return {
        "Interface": c.title,
        "Workload": f"{c.shape}, {_number(c.examples)}",
        "Setup": c.setup,
        "Ours per second": _spread([run.rate for run in c.ours]),
        "Peer": c.peer_name,
        "Peer per second": _spread([run.rate for run in c.peer]),
        "Ratio": _spread(c.ratios),
        "Target": _verdict(c.target, lambda target: median(c.ratios) >= target),
        "Start-up, ours / peer (s)": " / ".join(
            f"{median(run.startup for run in runs):.1f}" for runs in (c.ours, c.peer)
        ),
    }


def _limit(c):
    limit, peer = median(stages.limit for stages in c.stages), median(run.rate for run in c.peer)
    times = zip(("Read", "Decode", "Model"), zip(*(s[:3] for s in c.stages), strict=True), strict=True)
    return {
        "Missed": f"{c.title}, {c.shape}, {_number(c.examples)}",
        "Setup": c.setup,
        **{f"{stage} (ns)": f"{median(values):,.0f}" for stage, values in times},
        "Limit per second": _spread([stages.limit for stages in c.stages]),
        "Limit over peer": _number(limit / peer),
        "Ours over limit": f"{median(run.rate for run in c.ours) / limit:.0%}",
    }


def _figure(f):
    return {
        "Figure": f.name,
        "Setup": f.setup,
        "Examples": _number(f.examples) if f.examples else "",
        "Value": _spread(f.values),
        "At most": _verdict(f.limit, lambda limit: median(f.values) <= limit),
    }


def markdown(comparisons, figures):
    limits = [_limit(c) for c in comparisons if c.stages]
    parts = [*map(_comparison, comparisons)], limits, [*map(_figure, figures)]
    tables = [table(lines) for lines in parts if lines]
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    return "\n".join(
        [*tables, f"Median (least to most). {machine}, Python {platform.python_version()}, {versions}."]
    )


def chart(comparisons, path):
    from matplotlib.figure import Figure as Canvas

    groups = {}
    for c in comparisons:
        groups.setdefault(f"{c.title}, {c.shape}\nagainst {c.peer_name}", []).append(c)
    canvas = Canvas(figsize=(9, 1.3 + 0.15 * len(comparisons) + 0.14 * len(groups)), layout="constrained")
    axes, y, ticks = canvas.subplots(), 0, []
    for group in groups.values():
        ticks.append(y + (len(group) - 1) / 2)
        for c in group:
            ratio = median(c.ratios)
            axes.barh(y, ratio - 1, 0.9, left=1, color=COLOURS[c.setup], label=c.setup)
            axes.hlines(y, min(c.ratios), max(c.ratios), "#333", linewidth=0.8)
            if c.target:
                axes.plot(c.target, y, "D", color="white", mec="black", markersize=5, label="target")
            axes.text(1.01, y, f"{ratio:.2f}×", transform=axes.get_yaxis_transform(), va="center", size=8)
            y += 1
        y += 0.6
    axes.axvline(1, color="#333", linestyle=":", linewidth=1, label="the peer")
    axes.set_yticks(ticks, groups, size=8)
    axes.set(xlabel="Times the peer's rate (median and range)", xscale="log", ylim=(y - 0.6, -1))
    axes.set_xticks(TICKS, map("{:g}".format, TICKS))
    axes.spines[["top", "right"]].set_visible(False)
    legend = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    canvas.legend(legend.values(), legend, loc="outside upper right", ncols=5, frameon=False)
    canvas.savefig(path, dpi=140)
