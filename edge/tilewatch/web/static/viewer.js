// A frame with its heatmap and boxes. Wheel or double click zooms, down to single pixels; dragging pans.

import { byId, request } from "./common.js";

const CELL_PX = 8;
const MAX_SCALE = 48;
const DEFECT_COLOUR = "#00dcff";
const LABEL_COLOUR = "#ff5cf0";

async function fetchImage(seq, name) {
  const response = await request(`results/${seq}/${name}`);
  if (response.status === 204) return null;
  const size = response.headers.get("frame-size")?.split("x").map(Number);
  return { bitmap: await createImageBitmap(await response.blob()), size };
}

export class Viewer {
  /** The operator's boxes, as [x, y, width, height] in frame pixels. */
  boxes = [];
  record = null;
  #canvas = byId("picture");
  #frame = null;
  #heat = null;
  #size = [1, 1];
  #view = null; // {scale, x, y}: canvas pixels per frame pixel, and the frame's corner. null fits the frame.
  #drag = null;
  #loads = 0;

  /** `onTouch` is called when the operator starts to study the picture. */
  constructor(onTouch) {
    this.onTouch = onTouch;
    const canvas = this.#canvas;
    new ResizeObserver(() => {
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      this.draw();
    }).observe(canvas);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoomAt(this.#onCanvas(event), event.deltaY < 0 ? 1.4 : 1 / 1.4);
    });
    canvas.ondblclick = (event) => this.#zoomAt(this.#onCanvas(event), 3);
    canvas.onpointerdown = (event) => this.#startDrag(event);
    canvas.onpointermove = (event) => this.#drag?.(this.#onCanvas(event));
    canvas.onpointerup = canvas.onpointercancel = () => (this.#drag = null);
    byId("show-heat").onchange = () => this.draw();
    byId("zoom-fit").onclick = () => this.fit();
    byId("zoom-defect").onclick = () => this.#zoomIn();
  }

  set drawing(isOn) {
    this.#canvas.classList.toggle("drawing", isOn);
  }

  get drawing() {
    return this.#canvas.classList.contains("drawing");
  }

  async show(record) {
    const load = ++this.#loads;
    const [preview, heat] = await Promise.all([
      record.source ? fetchImage(record.seq, "preview.jpg").catch(() => null) : null,
      record.score === null ? null : fetchImage(record.seq, "heat.png").catch(() => null),
    ]);
    if (load !== this.#loads) return;
    this.#frame?.close();
    this.#heat?.close();
    Object.assign(this, { record, boxes: [] });
    [this.#frame, this.#heat, this.#size] = [preview?.bitmap, heat?.bitmap, preview?.size ?? [1, 1]];
    Object.assign(byId("no-picture"), { hidden: Boolean(preview), textContent: "No picture of this part" });
    this.fit();
  }

  /** Replaces the preview with every pixel. Resolves to false if the station no longer has them. */
  async sharpen() {
    const load = ++this.#loads;
    const full = await fetchImage(this.record.seq, "frame.bmp").catch(() => null);
    if (full && load === this.#loads) {
      this.#frame?.close();
      this.#frame = full.bitmap;
      this.draw();
    }
    return Boolean(full);
  }

  fit() {
    this.#view = null;
    this.draw();
  }

  draw() {
    const canvas = this.#canvas;
    const context = canvas.getContext("2d", { alpha: false });
    context.fillRect(0, 0, canvas.width, canvas.height);
    if (!this.#frame) return;
    const { scale, x, y } = this.#currentView();
    context.imageSmoothingEnabled = scale < 2;
    context.drawImage(this.#frame, x, y, this.#size[0] * scale, this.#size[1] * scale);
    if (this.#heat && byId("show-heat").checked) {
      context.imageSmoothingEnabled = true;
      context.drawImage(this.#heat, x, y, this.#heat.width * CELL_PX * scale, this.#heat.height * CELL_PX * scale);
    }
    context.lineWidth = Math.max(2, canvas.width / 220);
    const outline = ([left, top, width, height], margin) =>
      context.strokeRect(
        x + left * scale - margin,
        y + top * scale - margin,
        width * scale + 2 * margin,
        height * scale + 2 * margin,
      );
    // A dent is under a screen pixel wide in the fitted frame, so its box stands well clear of it.
    context.strokeStyle = DEFECT_COLOUR;
    for (const d of this.record.defects) outline([d.x, d.y, d.width, d.height], 4 * context.lineWidth);
    context.strokeStyle = LABEL_COLOUR;
    for (const box of this.boxes) outline(box, context.lineWidth / 2);
  }

  #fitted() {
    const { width, height } = this.#canvas;
    const scale = Math.min(width / this.#size[0], height / this.#size[1]);
    return { scale, x: (width - this.#size[0] * scale) / 2, y: (height - this.#size[1] * scale) / 2 };
  }

  #currentView() {
    return this.#view ?? this.#fitted();
  }

  #onCanvas(event) {
    return [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
  }

  #inFrame([left, top]) {
    const { scale, x, y } = this.#currentView();
    const clamp = (value, axis) => Math.min(Math.max(0, Math.floor(value)), this.#size[axis] - 1);
    return [clamp((left - x) / scale, 0), clamp((top - y) / scale, 1)];
  }

  #moveTo(view) {
    if (!this.#frame) return;
    this.#view = view.scale > this.#fitted().scale ? view : null;
    this.onTouch();
    this.draw();
  }

  #zoomAt([left, top], factor) {
    const { scale, x, y } = this.#currentView();
    factor = Math.min(factor, MAX_SCALE / scale);
    this.#moveTo({ scale: scale * factor, x: left + (x - left) * factor, y: top + (y - top) * factor });
  }

  /** First to the worst defect, then further in on the middle. */
  #zoomIn() {
    const { width, height } = this.#canvas;
    const worst = this.#view ? null : this.record?.defects[0];
    if (!worst) return this.#zoomAt([width / 2, height / 2], 2);
    const snug = Math.min(6, width / (2 * worst.width), height / (2 * worst.height));
    const scale = Math.max(snug, 2 * this.#fitted().scale);
    const [x, y] = [worst.x + worst.width / 2, worst.y + worst.height / 2];
    this.#moveTo({ scale, x: width / 2 - x * scale, y: height / 2 - y * scale });
  }

  #startDrag(event) {
    this.#canvas.setPointerCapture(event.pointerId);
    const start = this.#onCanvas(event);
    const view = this.#currentView();
    if (!this.drawing) {
      this.#drag = ([left, top]) =>
        this.#view && this.#moveTo({ ...view, x: view.x + left - start[0], y: view.y + top - start[1] });
      return;
    }
    const [index, [x0, y0]] = [this.boxes.length, this.#inFrame(start)];
    this.#drag = (point) => {
      const [x1, y1] = this.#inFrame(point);
      this.boxes[index] = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0) + 1, Math.abs(y1 - y0) + 1];
      this.draw();
    };
  }
}
