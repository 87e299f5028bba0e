// From the text of /metrics to one sample of what the page shows.

const LINE = /^online_sgd_(\w+)\{(.*)\} (\S+)$/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

function parse(text) {
  const unescape = (value) => value.replace(/\\(.)/g, (_, letter) => (letter === "n" ? "\n" : letter));
  return [...text.matchAll(LINE)].map(([, name, labels, value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(LABEL)].map(([, key, text]) => [key, unescape(text)])),
    value: Number(value),
  }));
}

/** A figure that the service does not know yet is undefined. */
export function sample(text, previous) {
  const families = Map.groupBy(parse(text), (series) => series.name);
  const total = (name) => families.get(name)?.reduce((sum, series) => sum + series.value, 0);
  const by = (name, label) => (families.get(name) ?? []).map((series) => [series.labels[label], series.value]);
  const [time, examples, drifts] = [Date.now() / 1000, total("examples_total"), total("drifts_total")];
  // Counters start again at 0 with each process.
  const continues = previous && examples >= previous.examples;
  return {
    time,
    examples,
    drifts,
    name: families.get("examples_total")[0].labels.model,
    rate: continues ? (examples - previous.examples) / (time - previous.time) : undefined,
    drifted: continues && drifts > previous.drifts,
    loss: total("running_loss"),
    baseline: total("baseline_loss"),
    recent: Object.fromEntries(by("recent", "metric")),
    features: total("features"),
    lag: total("consumer_lag"),
    savedAt: total("checkpoint_timestamp_seconds"),
    unsaved: total("unsaved_examples"),
    skipped: total("skipped_total"),
    reasons: by("skipped_total", "reason").filter(([, count]) => count),
    members: by("member_weight", "member"),
    diverged: total("diverged") === 1,
    sourceDown: total("source_up") === 0,
  };
}
