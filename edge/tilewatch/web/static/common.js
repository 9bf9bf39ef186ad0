// Helpers for all modules. Text from the line reaches the page only through textContent.

export const byId = (id) => document.getElementById(id);

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text ?? "", className });
}

/** Fetches from the daemon, and throws its explanation if it refuses. */
export async function request(path, options = {}, timeoutMs = 15000) {
  // Built from the origin, because fetch() rejects an address that was opened with a password in it.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const json = async (...args) => (await request(...args)).json();

export const partName = (record) => record.part ?? `No. ${record.seq}`;

export const words = (reason) => reason?.replaceAll("_", " ") ?? "";

export function labelText(label) {
  if (!label) return "";
  return label.defective ? `defect: ${label.defect_type}` : "good";
}
