// Elements are built here and nowhere parsed from text, so that users' text stays text.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => void)>} Attributes */

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes `on…` are listeners, and `--…` are CSS properties.
 * @param {Child[]} children
 * @returns {T}
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (name.startsWith("--")) {
      element.style.setProperty(name, String(value));
    } else if (value != null && (value !== false || name.startsWith("aria-"))) {
      element.setAttribute(name, String(value));
    }
  }
  fill(element, children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child} content
 */
export function fill(element, content) {
  element.replaceChildren();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child instanceof Node) element.append(child);
    else if (child != null && child !== false) element.append(String(child));
  };
  add(content);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return document.getElementById(id) ?? h("div");
}

/** Shows an element's `data-tip` while it is pointed at, or has the keyboard. */
export function enableTips() {
  const tip = byId("tip");
  /** @param {Event} event */
  const show = (event) => {
    const owner = event.target instanceof Element ? event.target.closest("[data-tip]") : null;
    const text = owner?.getAttribute("data-tip");
    tip.hidden = !text || (event instanceof FocusEvent && !owner?.matches(":focus-visible"));
    if (!owner || !text) return;
    tip.textContent = text.length > 700 ? `${text.slice(0, 700)}…` : text;
    const box = owner.getBoundingClientRect();
    const [x, y] =
      event instanceof MouseEvent ? [event.clientX, event.clientY + 10] : [box.left, box.bottom];
    const isLow = y + tip.offsetHeight + 16 > innerHeight;
    tip.style.left = `${Math.max(8, Math.min(x, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${Math.max(8, isLow ? y - tip.offsetHeight - 32 : y + 8)}px`;
  };
  document.addEventListener("mouseover", show);
  document.addEventListener("focusin", show);
  for (const kind of ["focusout", "pointerdown", "wheel", "keydown"]) {
    document.addEventListener(kind, () => (tip.hidden = true), { passive: true });
  }
}

/**
 * @param {HTMLElement} root
 * @param {string} selector Those that the arrow keys step through.
 * @param {[string, string]} [keys]
 * @returns {HTMLElement}
 */
export function withArrowKeys(root, selector, keys = ["ArrowUp", "ArrowDown"]) {
  // One stop for Tab, however long the list.
  const items = [...root.querySelectorAll(selector)].filter((item) => item instanceof HTMLElement);
  const first = items.find((item) => item.matches("[aria-current=true]")) ?? items[0];
  items.forEach((item) => (item.tabIndex = item === first ? 0 : -1));
  root.addEventListener("keydown", (event) => {
    const place = items.findIndex((item) => item === event.target);
    const moves = { [keys[0]]: place - 1, [keys[1]]: place + 1, Home: 0, End: items.length - 1 };
    if (place < 0 || !(event.key in moves)) return;
    event.preventDefault();
    event.stopPropagation();
    items[moves[event.key]]?.focus();
  });
  return root;
}
