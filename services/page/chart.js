// Line charts over time, in SVG.

const SHORTEST_SECONDS = 30;
const GAP_SECONDS = 90; // a browser wakes a hidden page only once a minute
const MARGIN = { left: 40, bottom: 18, top: 6 };

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function number(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e15) ? value.toExponential(1) : compact.format(value);
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** `series` maps a key of the samples to its line's class. A sample for which `marked` holds gets a mark. */
export function draw(svg, samples, series, marked = () => false) {
  const { width, height } = svg.getBoundingClientRect();
  const end = samples.at(-1).time;
  const span = Math.max(end - samples[0].time, SHORTEST_SECONDS);
  const values = Object.keys(series).flatMap((key) => samples.map((sample) => sample[key]));
  const most = Math.max(0, ...values.filter(Number.isFinite)) || 2;
  const step = roundStep(most / Math.max(2, Math.floor(height / 50)));
  const steps = Math.ceil(most / step);
  const floor = height - MARGIN.bottom;
  const x = (time) => width - ((end - time) / span) * (width - MARGIN.left);
  const y = (value) => floor - (value / (steps * step)) * (floor - MARGIN.top);
  const nodes = [];

  for (let line = 0; line <= steps; line++) {
    const level = y(line * step);
    nodes.push(shape("path", { class: "grid", d: `M${MARGIN.left} ${level}H${width}` }));
    nodes.push(shape("text", { x: MARGIN.left - 6, y: level + 4, "text-anchor": "end" }, number(line * step)));
  }
  const tick = [5, 10, 15, 30, 60, 120, 300, 600].find((seconds) => (seconds / span) * width > 90) ?? 600;
  for (let ago = 0; ago <= span; ago += tick) {
    const text = !ago ? "now" : tick < 60 ? `−${ago} s` : `−${ago / 60} min`;
    nodes.push(shape("text", { x: x(end - ago), y: height - 2, "text-anchor": ago ? "middle" : "end" }, text));
  }
  for (const { time } of samples.filter(marked)) {
    nodes.push(shape("path", { class: "drift", d: `M${x(time)} ${MARGIN.top}V${floor}` }));
  }
  for (const [key, name] of Object.entries(series)) {
    const points = samples.map((sample, index) => {
      const before = samples[index - 1];
      const joined = Number.isFinite(before?.[key]) && sample.time - before.time < GAP_SECONDS;
      // "h0" gives a lone point its dot.
      return Number.isFinite(sample[key]) ? `${joined ? "L" : "M"}${x(sample.time)} ${y(sample[key])}h0` : "";
    });
    nodes.push(shape("path", { class: name, d: points.join("") }));
  }
  svg.replaceChildren(...nodes);
}
