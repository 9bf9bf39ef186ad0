// The state, the notices and the large verdict.

import { byId, element, partName, words } from "./common.js";

// Each verdict has a shape and a word, for those who cannot tell the colours apart.
const SYMBOLS = {
  ok: "M12 54 38 80 88 22",
  reject: "M18 18 82 82M82 18 18 82",
  undecided: "M28 32a22 22 0 1 1 32 20q-10 4-10 14M50 90v.1",
  none: "M20 50H80",
};

function showVerdict({ kind = "none", word, part = "", why = "", when = "" }) {
  byId("verdict").className = kind;
  byId("symbol").firstElementChild.setAttribute("d", SYMBOLS[kind]);
  byId("part").className = part.length > 24 ? "long" : "";
  for (const [id, text] of Object.entries({ word, part, why, when })) {
    // Screen readers would announce the verdict again at each poll.
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}

function showState(state, word, notices) {
  Object.assign(byId("state"), { className: state, textContent: word });
  document.body.className = state;
  const items = notices.map(([severity, text]) => element("li", text, severity));
  if (byId("notices").textContent !== notices.map(([, text]) => text).join("")) {
    byId("notices").replaceChildren(...items);
  }
}

function explain(record) {
  if (record.verdict !== "reject") return words(record.reason);
  const types = new Set(record.defects.map((defect) => defect.type).filter(Boolean));
  const count = record.defects.length;
  return types.size ? [...types].join(", ") : `${count || ""} ${count > 1 ? "defects" : "defect"}`;
}

export function showStation(status, latest) {
  if (byId("station").textContent !== status.station) {
    document.title = `${status.station} · tilewatch`;
    byId("station").textContent = status.station;
  }
  const product = status.product === "default" ? null : status.product;
  byId("product").textContent = [product, status.model && `model ${status.model.name}`].filter(Boolean).join(" · ");

  const notices = [...status.alarms, ...status.lighting].map((notice) => [notice.severity, notice.message]);
  if (status.cause && !notices.some(([, text]) => text === status.cause)) {
    notices.unshift([status.state === "starting" ? "" : "alarm", status.cause]);
  }
  if (status.replay) notices.push(["", "Replay: these frames come from files, not from a camera."]);
  showState(status.state, status.state.toUpperCase(), [...notices, ...status.warnings.map((w) => ["warning", w])]);

  // An old OK must not stay on show while parts go by uninspected.
  if (status.state !== "ready") return showVerdict({ word: "NOT READY" });
  if (!latest) return showVerdict({ word: "WAITING", why: "for the first part" });
  showVerdict({
    kind: latest.verdict,
    word: latest.verdict.toUpperCase(),
    part: partName(latest),
    why: explain(latest),
    when: new Date(latest.time).toLocaleTimeString(),
  });
}

export function showLost(since) {
  const text = `This page lost the station at ${since.toLocaleTimeString()}. What it shows is out of date.`;
  showState("lost", "NO CONNECTION", [["alarm", text]]);
  showVerdict({ word: "NO DATA", why: "Trying again" });
}
