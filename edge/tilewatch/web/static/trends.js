// Yield, score and latency over the last few hundred parts.

import { byId } from "./common.js";

const YIELD_OVER_PARTS = 25;

function path(d, className = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", "path");
  node.setAttribute("d", d);
  node.setAttribute("class", className);
  return node;
}

/** Draws values on the scale from `bottom` to `top`, with a dashed line at `limit`. */
function draw(id, text, values, [bottom, top], limit) {
  const y = (value) => (top - Math.min(value, top)) / (top - bottom);
  const points = values.map((value, index) => `${index / Math.max(1, values.length - 1)} ${y(value)}`);
  const chart = byId(id).querySelector("svg");
  chart.setAttribute("viewBox", "0 0 1 1");
  chart.setAttribute("preserveAspectRatio", "none");
  chart.replaceChildren(path(`M0 ${y(limit)}H1`, "limit"), path(points.length ? `M${points.join("L")}` : ""));
  byId(id).querySelector("output").textContent = values.length ? text : "–";
}

export function showTrends(trend) {
  const passed = trend.map(([verdict]) => verdict === "ok");
  const share = (parts) => (100 * parts.filter(Boolean).length) / parts.length;
  const rolling = passed.map((_, i) => share(passed.slice(Math.max(0, i + 1 - YIELD_OVER_PARTS), i + 1)));
  draw("yield", `${share(passed).toFixed(1)}%`, rolling, [Math.min(80, ...rolling), 100], 100);
  byId("yield").firstElementChild.textContent = trend.length ? `Yield of the last ${trend.length}` : "Yield";

  const scores = trend.map(([, score]) => score).filter((score) => score !== null);
  draw("score", scores.at(-1)?.toFixed(2), scores, [0, 2], 1);

  const times = trend.map(([, , milliseconds]) => milliseconds);
  draw("latency", `${times.at(-1)?.toFixed(0)} ms`, times, [0, Math.max(1, ...times)], 0);
}
