// The searchable table of past parts.

import { byId, element, json, labelText, words } from "./common.js";

const PAGE = 25;

export class History {
  #onOpen;
  #query = new URLSearchParams();
  #loads = 0;
  #isOnScreen = false;
  #isStale = true;

  constructor(onOpen) {
    this.#onOpen = onOpen;
    const form = byId("search");
    form.onsubmit = form.verdict.onchange = (event) => {
      event.preventDefault();
      this.#query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      byId("csv").search = this.#query;
      this.#load();
    };
    byId("more").onclick = () => this.#load(byId("rows").lastElementChild.dataset.seq);
    const onScroll = (entries) => {
      this.#isOnScreen = entries.at(-1).isIntersecting;
      this.refresh(false);
    };
    // The table starts exactly at the screen's lower edge, which would count as on screen.
    new IntersectionObserver(onScroll, { rootMargin: "-4px" }).observe(byId("history"));
  }

  /** Follows new parts, but costs nothing while out of sight, and never moves a row that is being read. */
  refresh(hasNews) {
    this.#isStale ||= hasNews;
    const rows = byId("rows");
    const isBeingRead = this.#query.has("part") || rows.children.length > PAGE || rows.matches(":hover");
    if (this.#isStale && this.#isOnScreen && !isBeingRead) this.#load();
  }

  update(entry) {
    byId("rows").querySelector(`[data-seq="${entry.record.seq}"]`)?.replaceWith(this.#row(entry));
  }

  async #load(after) {
    const load = ++this.#loads;
    this.#isStale = false;
    const query = new URLSearchParams([...this.#query, ["limit", PAGE], ...(after ? [["after", after]] : [])]);
    try {
      const entries = await json(`results?${query}`);
      if (load !== this.#loads) return;
      byId("rows")[after ? "append" : "replaceChildren"](...entries.map((entry) => this.#row(entry)));
      byId("more").hidden = entries.length < PAGE;
      byId("history-note").textContent = byId("rows").children.length ? "" : "No part matches.";
    } catch (error) {
      byId("history-note").textContent = `The search failed. ${error.message}`;
    }
  }

  #row({ record, kept, label }) {
    const time = new Date(record.time).toLocaleString();
    const cells = [record.seq, time, record.part, record.verdict.toUpperCase(), words(record.reason)];
    const row = element("tr", "", record.verdict);
    row.dataset.seq = record.seq;
    row.title = record.detail ?? "";
    row.append(...[...cells, record.score?.toFixed(2), labelText(label), ""].map((text) => element("td", text)));
    if (kept) {
      row.lastChild.append(Object.assign(element("button", "Open"), { onclick: () => this.#onOpen(record) }));
    }
    return row;
  }
}
