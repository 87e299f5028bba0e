// Asks the service for its figures: /metrics each second, and /model, which costs it more, now and then.

import { sample } from "./metrics.js";
import { $, showModel, showPrediction, showSamples, showStatus } from "./view.js";

const HISTORY_SECONDS = 600;
const MODEL_SECONDS = 5;
const MODEL_PATIENCE = 100; // a large model's summary gets at most a hundredth of the service's time
const TIMEOUT_SECONDS = 30;

let samples = [];
let model;
let modelDue = 0;

async function ask(path, options) {
  const token = sessionStorage.getItem("token");
  // A header is bytes, and the service compares it with the token's UTF-8.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  const reply = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000) });
  if (reply.status === 401) {
    $("unlock").hidden = false;
    $("refused").textContent = token ? "That is not the token." : "";
  }
  return reply;
}

async function refreshModel(now) {
  const start = Date.now();
  const reply = await ask("model");
  modelDue = reply.status === 401 ? Infinity : start + Math.max(MODEL_SECONDS * 1000, MODEL_PATIENCE * (Date.now() - start));
  if (!reply.ok) return;
  model = await reply.json();
  model.earlier = model.examples - now.examples;
  $("unlock").hidden = true;
  showModel(model);
}

async function refresh() {
  try {
    const now = sample(await (await ask("metrics")).text(), samples.at(-1));
    samples = [...samples.filter(({ time }) => time > now.time - HISTORY_SECONDS), now];
    if (!document.hidden && Date.now() >= modelDue) await refreshModel(now);
    showSamples(samples, model);
    document.body.classList.remove("stale");
  } catch (error) {
    console.warn(error);
    // A sample with no figures breaks the lines, and whatever answers next may be another model.
    if (samples.at(-1)?.name) samples.push({ time: Date.now() / 1000 });
    modelDue = 0;
    showStatus("No answer; trying again", "bad");
    document.body.classList.add("stale");
  }
  setTimeout(refresh, 1000);
}

$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value);
  $("unlock").reset();
  modelDue = 0;
});

$("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    showPrediction(await (await ask("predict", { method: "POST", body: $("record").value })).json());
  } catch (error) {
    showPrediction({ detail: `The service did not answer: ${error.message}` });
  }
});

refresh();
