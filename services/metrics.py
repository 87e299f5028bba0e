"""Prometheus metrics. They are read when scraped, so the learner pays nothing for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from online_sgd.features.batch import REASONS
from online_sgd.join.window import OUTCOMES

from .served import LATENCY_BOUNDS, Served

if TYPE_CHECKING:
    from .consumer import Consumer
    from .publisher import Publisher

PREFIX = "online_sgd_"

_TOTALS = {
    "examples": ("examples", "Examples learned."),
    "loss": ("loss_total", "Sum of the loss of each example, scored before it was learned."),
    "baseline_loss": ("baseline_loss_total", "Sum of the loss of a constant prediction."),
    "drifts": ("drifts", "Changes detected in the stream."),
    "shared_features": ("shared_features", "Lookups that fell on shared slots, past the memory budget."),
}
_JOIN = {
    "pending": "Examples that wait for a label, or for their window to close.",
    "bytes": "What the join holds, of --join-mb.",
    "clock_seconds": "The latest time of any features.",
    "held_seconds": "How far the labels are behind, while that keeps windows open.",
    "silent": "1 while labels have fallen silent.",
}


class Families(Collector):
    def __init__(self, name: str) -> None:
        self._name = name

    def _family(
        self, kind: str, name: str, text: str, values: float | Mapping[Any, float], *labels: str
    ) -> Metric:
        """With `labels`, `values` maps their values to samples."""
        family = Metric(PREFIX + name, text, kind)
        sample_name = family.name + ("_total" if kind == "counter" else "")
        for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
            named = zip(labels, key if isinstance(key, tuple) else [key], strict=True)
            family.add_sample(sample_name, {"model": self._name, **dict(named)}, value)
        return family

    def _mismatch(self, shares: Mapping[tuple[str, str], float]) -> Metric:
        return self._family(
            "gauge", "mismatch_ratio", "Share of fields that do not fit.", shares, "side", "kind"
        )

    def _latency(self, counts: Sequence[float], seconds: float) -> Metric:
        family = HistogramMetricFamily(PREFIX + "predict_seconds", "Time to predict.", labels=["model"])
        buckets = zip([*map(str, LATENCY_BOUNDS), "+Inf"], accumulate(counts), strict=True)
        family.add_metric([self._name], list(buckets), seconds)
        return family


class ModelMetrics(Families):
    def __init__(self, name: str, served: Served) -> None:
        super().__init__(name)
        self._served = served
        # A counter restored from a checkpoint would step back after a crash, and rate() would spike.
        self._at_start = served.model.vitals()
        self._totals = dict.fromkeys(_TOTALS, 0.0)
        self._joined = dict.fromkeys(OUTCOMES, 0)

    def collect(self) -> Iterator[Metric]:
        with self._served.lock:
            vitals = self._served.model.vitals()
        for name, (field, text) in _TOTALS.items():
            gained = getattr(vitals, field) - getattr(self._at_start, field)
            self._totals[name] = max(self._totals[name], gained)
            yield self._family("counter", name, text, self._totals[name])
        recent: dict[str, Any] = dict(vitals.recent)
        # A gauge that is undefined has no sample.
        loss, baseline = recent.pop("loss", {}), recent.pop("baseline_loss", {})
        yield self._family("gauge", "running_loss", "Moving average of the loss.", loss)
        yield self._family(
            "gauge", "baseline_loss", "Moving average of a constant prediction's loss.", baseline
        )
        yield self._family("gauge", "recent", "Other measures of recent predictions.", recent, "metric")
        yield self._family("gauge", "step_size", "The optimizer's current step.", vitals.step_size)
        yield self._family("gauge", "features", "Features known by name.", vitals.features)
        yield self._family(
            "gauge", "member_weight", "Each member's share of the mixture.", vitals.members, "member"
        )
        yield self._mismatch(vitals.mismatch)
        yield from self._join(vitals.join or {})
        yield self._latency(self._served.latencies, self._served.seconds_answering)

    def _join(self, join: dict[str, Any]) -> Iterator[Metric]:
        """All 0 without a join."""
        for name, text in _JOIN.items():
            yield self._family("gauge", f"join_{name}", text, join.get(name) or 0)
        counts, at_start = join.get("counts", {}), (self._at_start.join or {}).get("counts", {})
        for name, most in self._joined.items():
            self._joined[name] = max(most, counts.get(name, 0) - at_start.get(name, 0))
        yield self._family(
            "counter", "join_records", "What became of records in the join.", self._joined, "outcome"
        )


class ConsumerMetrics(Families):
    def __init__(self, name: str, consumer: Consumer) -> None:
        super().__init__(name)
        self._consumer = consumer

    def collect(self) -> Iterator[Metric]:
        consumer = self._consumer
        source, state = consumer.source, consumer.state
        skipped = {reason: consumer.skips.counts[reason] for reason in REASONS}
        unsaved = max(consumer.served.model.examples - state.examples, 0)
        yield self._family("counter", "skipped", "Records that were not learned.", skipped, "reason")
        yield self._family("counter", "lost_records", "Offsets passed over in gaps.", source.lost)
        yield self._family("gauge", "consumer_lag", "Records not yet read.", source.lag(), "partition")
        yield self._family("gauge", "source_up", "1 while the log can be read.", not source.problem)
        yield self._family("gauge", "diverged", "1 once training has run away.", bool(consumer.diverged))
        yield self._family("gauge", "checkpoint_timestamp_seconds", "Last checkpoint.", state.saved_at or {})
        yield self._family("counter", "checkpoint_failures", "Saves that failed.", consumer.saver.failures)
        yield self._family(
            "gauge", "unsaved_examples", "Examples learned since the last checkpoint.", unsaved
        )


class PublisherMetrics(Families):
    def __init__(self, name: str, publisher: Publisher) -> None:
        super().__init__(name)
        self._publisher = publisher

    def collect(self) -> Iterator[Metric]:
        failures = self._publisher.failures
        yield self._family("counter", "publish_failures", "Calls to the object store that failed.", failures)
