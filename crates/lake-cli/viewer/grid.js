// Rows in a table with a fixed head, and one row in full.

import { h, withArrowKeys } from "./dom.js";
import { cellText, changedTexts } from "./cells.js";
import { columnTip } from "./format.js";

/**
 * @param {string} label
 * @param {Child} head
 * @param {Child} body
 */
export function grid(label, head, body) {
  const first = withArrowKeys(h("tr", {}, head), "a", ["ArrowLeft", "ArrowRight"]);
  const table = h("table", {}, h("thead", {}, first), h("tbody", {}, body));
  const attributes = { role: "region", "aria-label": label, tabindex: 0, "data-scroll": label };
  return withArrowKeys(h("div", { class: "grid", ...attributes }, table), "button.open");
}

/**
 * @param {string[]} names One that starts with `#` is of a column of numbers.
 * @returns {Child}
 */
export function headings(...names) {
  return names.map((name) =>
    h("th", { scope: "col", class: name[0] === "#" && "number" }, name.replace("#", "")),
  );
}

/**
 * @param {Column} column
 * @param {Child} [name]
 */
export function columnHeading(column, name = column.name) {
  return h(
    "th",
    { scope: "col", class: column.is_numeric && "number", "data-tip": columnTip(column) },
    name,
    column.label && h("small", {}, column.label),
  );
}

/**
 * @param {Column} column
 * @param {Cell | undefined} cell
 */
export function valueCell(column, cell) {
  const tip = cell && cell.length > 30 ? cell : null;
  return h("td", { class: column.is_numeric && "number", "data-tip": tip }, cellText(cell));
}

/**
 * The button at the start of a row, which shows all its columns, uncut.
 * @param {string} text
 * @param {string} title
 * @param {Column[]} columns
 * @param {[string, (Cell | undefined)[]][]} versions Each with its heading.
 * @param {number[]} [changed]
 */
export function rowOpener(text, title, columns, versions, changed = []) {
  const open = () => {
    const rows = columns.map((column, place) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, column.name, column.label && h("small", {}, column.label)),
        changed.includes(place)
          ? changedTexts(versions[0][1][place], versions[1][1][place], true).map((value, side) =>
              h("td", {}, h(side ? "ins" : "del", {}, value)),
            )
          : versions.map(([, cells]) => h("td", {}, cellText(cells[place], true))),
      ),
    );
    const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
    const dialog = h(
      "dialog",
      { "aria-label": title, closedby: "any", onclose: () => dialog.remove() },
      h("header", {}, h("h2", {}, title), close),
      grid(title, headings("Column", ...versions.map(([heading]) => heading)), rows),
    );
    document.body.append(dialog);
    dialog.showModal();
  };
  const attributes = { type: "button", class: "open", "aria-label": `Open ${title}` };
  return h("button", { ...attributes, "data-tip": "Show the whole row", onclick: open }, text);
}
