// Puts figures on the page. Names and reasons come from data, so they only ever become text nodes.

import { draw, number } from "./chart.js";

const MOST_BARS = 100;

export const $ = (id) => document.getElementById(id);
const whole = (value) => value?.toLocaleString("en") ?? "–";
const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "–");
const largestFirst = (a, b) => b[1] - a[1];

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Both leave alone what has not changed, so that a selection survives and a screen reader stays quiet.
function write(texts) {
  for (const [id, text] of Object.entries(texts)) if ($(id).textContent !== text) $(id).textContent = text;
}

function fill(id, items) {
  const same = items.length === $(id).children.length && items.every((item, i) => item.isEqualNode($(id).children[i]));
  if (!same) $(id).replaceChildren(...items);
}

/** Rows are [name, value, note]; a bar is full at `full`. */
function bars(id, rows, format, full = 1) {
  const items = rows.slice(0, MOST_BARS).map(([name, value, note = ""]) => {
    const bar = element("div", { className: value < 0 ? "bar negative" : "bar" });
    bar.style.setProperty("--size", percent(Math.abs(value) / full || 0));
    const label = element("span", { title: `${name} ${note}` }, name, element("small", {}, note));
    return element("li", {}, label, bar, element("span", {}, format(value)));
  });
  fill(id, items);
}

function age(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit} ago`;
}

export function showStatus(text, tone = "") {
  write({ status: text });
  $("status").dataset.tone = tone;
}

export function showSamples(samples, model) {
  const now = samples.at(-1);
  const { accuracy, roc_auc: area, mae, mse } = now.recent;
  if (now.diverged) showStatus("Diverged", "bad");
  else if (now.sourceDown) showStatus("Cannot read the log", "bad");
  else if (samples.slice(-5).some((sample) => sample.rate)) showStatus("Learning", "good");
  else showStatus("Waiting for records");

  document.title = `${now.name} · online-sgd`;
  write({
    about: [now.name, model?.task].filter(Boolean).join(" · "),
    // The counter leaves out what earlier processes learned, and /model is asked for seldom.
    examples: whole(model ? Math.max(model.examples, model.earlier + now.examples) : now.examples),
    features: `${whole(now.features)} features`,
    loss: number(now.loss),
    baseline: `a constant has ${number(now.baseline)}`,
    lag: now.lag < 1e6 ? whole(now.lag) : number(now.lag),
    checkpoint: now.savedAt ? age(now.time - now.savedAt) : "none yet",
    unsaved: `${whole(now.unsaved)} examples since`,
    skipped: whole(now.skipped),
    reasons: now.reasons.map(([reason, count]) => `${reason} ${whole(count)}`).join(" · "),
    rate: number(now.rate),
    ...(model?.task === "regression" || mae !== undefined
      ? { "quality-name": "Mean absolute error", quality: number(mae), "quality-more": `RMSE ${number(mse ** 0.5)}` }
      : { "quality-name": "Accuracy", quality: percent(accuracy), "quality-more": area ? `ROC AUC ${number(area)}` : "" }),
  });
  // A member's name is its optimizer, then its settings.
  const member = ([name, share]) => [name.split(" ")[0], share, name.split(" ").slice(1).join(" ")];
  bars("members", now.members.toSorted(largestFirst).map(member), percent);
  draw($("loss-chart"), samples, { baseline: "baseline", loss: "model" }, (sample) => sample.drifted);
  draw($("rate-chart"), samples, { rate: "model" });
  draw($("lag-chart"), samples, { lag: "model" });
}

/** Rows in the model's order of importance. Several classes or outputs, each with its weights, take turns. */
function ranked(weights) {
  const outputs = Object.values(weights).every(Number.isFinite) ? { "": weights } : weights;
  return Object.entries(outputs)
    .flatMap(([output, named]) => Object.entries(named).map(([name, weight], rank) => [name, weight, output, rank]))
    .sort((a, b) => a[3] - b[3]);
}

export function showModel(model) {
  const weights = ranked(model.weights);
  const fields = Object.entries(model.fields).map(([name, { coverage, kind }]) => [name, coverage, kind]);
  bars("weights", weights, number, Math.max(...weights.slice(0, MOST_BARS).map(([, weight]) => Math.abs(weight))));
  bars("fields", fields, percent);
  write({ "weights-of": model.weights_of });
  fill("problems", [
    ...model.problems.map((text) => element("li", { className: "bad" }, text)),
    ...model.warnings.map((text) => element("li", {}, text)),
  ]);
  const skip = ({ reason, place, detail }) => element("li", {}, detail, element("small", {}, `${reason} · ${place}`));
  fill("skips", model.latest_skips.toReversed().map(skip));
  // The default shows until the user types.
  if (document.activeElement !== $("record")) $("record").defaultValue = example(model, weights);
}

/** A record in the model's own fields, with a known value for each category where a weight names one. */
function example(model, weights) {
  const features = weights.map(([feature]) => feature).sort();
  const category = (name) => features.find((feature) => feature.startsWith(`${name}=`))?.slice(name.length + 1);
  const value = (name, kind) => ({ number: 0, boolean: true })[kind] ?? category(name) ?? null;
  const fields = Object.entries(model.fields).slice(0, 20);
  const x = Object.fromEntries(fields.map(([name, { kind }]) => [name, value(name, kind)]));
  return JSON.stringify(model.settings.target ? x : { x }, null, 1).replace(/\n */g, " ");
}

export function showPrediction(reply) {
  const { prediction, probabilities = {}, examples, detail } = reply;
  const text = Array.isArray(reply) ? JSON.stringify(reply) : `${JSON.stringify(prediction)}, after ${whole(examples)} examples`;
  write({ prediction: detail ?? text });
  $("prediction").className = detail ? "bad" : "";
  bars("probabilities", Object.entries(probabilities).sort(largestFirst), percent);
}
