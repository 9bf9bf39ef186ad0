// Polls the daemon. The verdict is always live; the picture is live until the operator holds one.

import { byId, json, partName } from "./common.js";
import { History } from "./history.js";
import { Labelling } from "./labelling.js";
import { showLost, showStation } from "./panels.js";
import { showTrends } from "./trends.js";
import { Viewer } from "./viewer.js";

const POLL_MS = 500;
const PATIENCE_MS = 4000;

const viewer = new Viewer(() => isHeld || hold());
const history = new History(open);
const labelling = new Labelling(viewer, (entry) => history.update(entry));
let isHeld = false;
let latest = null;
let beat = { count: null, at: 0 };
let lostSince = null;

function setHeld(held) {
  isHeld = held;
  byId("hold").hidden = held;
  byId("go-live").hidden = !held;
  labelling.close();
}

function showCaption(note = "") {
  const { record } = viewer;
  const about = record && `${partName(record)} · ${record.verdict.toUpperCase()}`;
  byId("caption").textContent = [isHeld ? "Held" : "Live", about, record?.detail, note].filter(Boolean).join(" · ");
}

async function hold() {
  const { record } = viewer;
  if (!record) return;
  setHeld(true);
  showCaption();
  const [hasPixels, entry] = await Promise.all([viewer.sharpen(), json(`results/${record.seq}`).catch(() => null)]);
  if (!isHeld || record !== viewer.record) return;
  if (hasPixels && entry) labelling.open(entry.label);
  else showCaption("The full frame was not kept.");
}

async function open(record) {
  setHeld(true);
  scrollTo(0, 0);
  await viewer.show(record);
  await hold();
}

async function showLatest() {
  if (latest) await viewer.show(latest);
  if (!isHeld) showCaption();
}

async function poll() {
  try {
    const live = await json("live", {}, PATIENCE_MS);
    // The server can outlive a loop that hangs. Only the heartbeat shows that parts are being inspected.
    if (live.status.heartbeat !== beat.count) beat = { count: live.status.heartbeat, at: performance.now() };
    if (performance.now() - beat.at > PATIENCE_MS) throw new Error("no heartbeat");
    const hasNews = live.latest?.seq !== latest?.seq || live.latest?.time !== latest?.time;
    [latest, lostSince] = [live.latest, null];
    showStation(live.status, latest);
    showTrends(live.trend);
    history.refresh(hasNews);
    if (hasNews && !isHeld) showLatest();
  } catch {
    showLost((lostSince ??= new Date()));
  }
  setTimeout(poll, POLL_MS);
}

byId("hold").onclick = hold;
byId("go-live").onclick = () => {
  setHeld(false);
  showLatest();
};
poll();
