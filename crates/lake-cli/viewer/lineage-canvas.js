// A surface that is dragged and zoomed, by pointer or by keyboard.

import { h } from "./dom.js";

const [LEAST_ZOOM, LEGIBLE_ZOOM, MOST_ZOOM, PADDING] = [0.05, 0.6, 2.5, 20];

export class Canvas {
  x = 0;
  y = 0;
  zoom = 1;
  extent = { width: 1, height: 1 };
  world = h("div", { class: "world" });
  /** @type {WeakMap<Element, (dx: number, dy: number) => void>} Those that a drag moves on their own. */
  movable = new WeakMap();
  element = h(
    "div",
    {
      class: "canvas",
      tabindex: 0,
      role: "group",
      "aria-label": "Lineage diagram. The arrow keys move it, plus and minus zoom, and 0 fits it.",
      "data-focus": "canvas",
    },
    this.world,
  );

  constructor() {
    this.element.addEventListener("pointerdown", (event) => this.drag(event));
    this.element.addEventListener("keydown", (event) => this.press(event));
    this.element.addEventListener("focusin", ({ target }) => {
      if (target instanceof Element && target !== this.element && target.matches(":focus-visible"))
        this.reveal(target);
    });
    this.element.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const box = this.element.getBoundingClientRect();
        const pace = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.0015;
        this.zoomBy(
          Math.exp(-event.deltaY * pace),
          event.clientX - box.left,
          event.clientY - box.top,
        );
      },
      { passive: false },
    );
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  moveBy(dx, dy) {
    [this.x, this.y] = [this.x + dx, this.y + dy];
    this.world.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.zoom})`;
  }

  /** @param {number} factor The point at `x` and `y` stays where it is. */
  zoomBy(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const ratio = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, this.zoom * factor)) / this.zoom;
    this.zoom *= ratio;
    this.moveBy((x - this.x) * (1 - ratio), (y - this.y) * (1 - ratio));
  }

  /** @param {boolean} staysLegible Then what does not fit is left to dragging. */
  fit(staysLegible) {
    const [width, height] = [this.element.clientWidth, this.element.clientHeight];
    const fitting = Math.min(
      (width - 2 * PADDING) / this.extent.width,
      (height - 2 * PADDING) / this.extent.height,
    );
    this.zoom =
      staysLegible && fitting < LEGIBLE_ZOOM ? 0.85 : Math.min(1.1, Math.max(fitting, LEAST_ZOOM));
    this.x = Math.max(PADDING, (width - this.extent.width * this.zoom) / 2);
    this.y = Math.max(PADDING, (height - this.extent.height * this.zoom) / 2);
    this.moveBy(0, 0);
  }

  /** @param {Element} target */
  reveal(target) {
    const [inner, outer] = [target, this.element].map((own) => own.getBoundingClientRect());
    /**
     * @param {number} before The room on one side, and on the other.
     * @param {number} after
     */
    const shift = (before, after) =>
      before < 0 ? 2 * PADDING - before : after < 0 ? after - 2 * PADDING : 0;
    this.moveBy(
      shift(inner.left - outer.left, outer.right - inner.right),
      shift(inner.top - outer.top, outer.bottom - inner.bottom),
    );
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => this.moveBy(60, 0),
      ArrowRight: () => this.moveBy(-60, 0),
      ArrowUp: () => this.moveBy(0, 60),
      ArrowDown: () => this.moveBy(0, -60),
      "+": () => this.zoomBy(1.25),
      "=": () => this.zoomBy(1.25),
      "-": () => this.zoomBy(0.8),
      0: () => this.fit(false),
    };
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  /** @param {PointerEvent} start */
  drag(start) {
    if (start.button !== 0) return;
    const owner = start.target instanceof Element ? start.target.closest(".node") : null;
    const moveOwner = owner && this.movable.get(owner);
    let [last, isDragging] = [start, false];
    const done = new AbortController();
    /** @param {PointerEvent} event */
    const move = (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      // A hand that slips a little still clicks.
      if (!isDragging && Math.hypot(dx, dy) < 4) return;
      // With the pointer captured, letting go clicks on nothing.
      if (!isDragging) this.element.setPointerCapture(event.pointerId);
      [last, isDragging] = [event, true];
      if (moveOwner) moveOwner(dx / this.zoom, dy / this.zoom);
      else this.moveBy(dx, dy);
    };
    addEventListener("pointermove", move, done);
    addEventListener("pointerup", () => done.abort(), done);
    addEventListener("pointercancel", () => done.abort(), done);
  }
}
