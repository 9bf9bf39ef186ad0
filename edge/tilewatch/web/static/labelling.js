// Lets the operator say what the held frame really shows.

import { byId, json, labelText } from "./common.js";

export class Labelling {
  #viewer;
  #onChange;

  constructor(viewer, onChange) {
    this.#viewer = viewer;
    this.#onChange = onChange;
    byId("draw-box").onclick = () => this.#setDrawing(!viewer.drawing);
    byId("label-good").onclick = () => this.#save({ defective: false });
    byId("label-undo").onclick = () => this.#save(null);
    byId("labelling").onsubmit = (event) => {
      event.preventDefault();
      // With no box drawn, the operator agrees with the ones that the station found.
      const found = viewer.record.defects.map((d) => [d.x, d.y, d.width, d.height]);
      const boxes = viewer.boxes.length ? viewer.boxes : found;
      this.#save({ defective: true, defect_type: byId("defect-type").value, boxes });
    };
  }

  open(label) {
    byId("labelling").hidden = false;
    byId("label-now").textContent = label ? `Labelled ${labelText(label)}` : "Label it as:";
    byId("label-undo").disabled = !label;
    byId("defect-type").value = label?.defect_type ?? "";
    this.#setDrawing(false);
    this.#viewer.boxes = label?.boxes ?? [];
    this.#viewer.draw();
  }

  close() {
    byId("labelling").hidden = true;
    this.#setDrawing(false);
  }

  #setDrawing(isOn) {
    this.#viewer.drawing = isOn;
    byId("draw-box").setAttribute("aria-pressed", isOn);
    if (isOn) this.#viewer.boxes = [];
    this.#viewer.draw();
  }

  async #save(label) {
    const { seq } = this.#viewer.record;
    const options = label ? { method: "PUT", body: JSON.stringify(label) } : { method: "DELETE" };
    try {
      const entry = await json(`results/${seq}/label`, options);
      if (seq === this.#viewer.record.seq && !byId("labelling").hidden) this.open(entry.label);
      this.#onChange(entry);
    } catch (error) {
      byId("label-now").textContent = `Not saved. ${error.message}`;
    }
  }
}
