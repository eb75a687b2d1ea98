// Draws the page that the address names, and keeps the keyboard's place while it does.

import { archive } from "./archive.js";
import { changesPage, comparePage } from "./changes.js";
import { byId, enableTips, fill, h } from "./dom.js";
import { minute } from "./format.js";
import { historyPage } from "./history.js";
import { lineagePage } from "./lineage.js";
import { overviewPage } from "./overview.js";
import { linkTo, pageName, param } from "./route.js";
import { ask, askingAfresh } from "./source.js";
import { tablePage } from "./table.js";
import { badge, empty, failure } from "./widgets.js";

/** @type {Map<string, {title: string, draw: (lake: Lake) => Child}>} */
const PAGES = new Map([
  ["overview", { title: "Overview", draw: overviewPage }],
  ["table", { title: "Table", draw: tablePage }],
  ["history", { title: "History", draw: historyPage }],
  ["changes", { title: "Changes", draw: changesPage }],
  ["lineage", { title: "Lineage", draw: lineagePage }],
  ["compare", { title: "Changes", draw: comparePage }],
]);

const main = byId("main");
/** What had the keyboard before the page was drawn again, until it has it again. */
let lostFocus = "";
/** @type {Map<string | undefined, [number, number]>} */
let lostScrolls = new Map();
let [drawnPage, drawnSubject] = ["", ""];

/** @param {string} attribute */
function allWith(attribute) {
  return [...main.querySelectorAll(`[${attribute}]`)].filter((own) => own instanceof HTMLElement);
}

function restorePlace() {
  for (const own of allWith("data-scroll")) {
    const place = lostScrolls.get(own.dataset.scroll);
    if (place) own.scrollTo(...place);
    if (place !== undefined) lostScrolls.delete(own.dataset.scroll);
  }
  const heir = allWith("data-focus").find((own) => own.dataset.focus === lostFocus);
  if (!heir || document.activeElement !== main) return;
  lostFocus = "";
  heir.focus({ preventScroll: true });
}

/** @param {Lake} lake */
function drawPage(lake) {
  const [name, active] = [pageName(), document.activeElement];
  const page = PAGES.get(name);
  const subject = JSON.stringify(["name", "table", "object", "snapshot", "tab"].map(param));
  const isSame = name === drawnPage;
  lostFocus = isSame && active instanceof HTMLElement ? (active.dataset.focus ?? lostFocus) : "";
  // Other rows of the same table start at the top, but in the same columns.
  lostScrolls = new Map(
    allWith("data-scroll")
      .filter((own) => isSame && (own.matches("nav") || subject === drawnSubject))
      .map((own) => [own.dataset.scroll, [own.scrollLeft, own.matches("nav") ? own.scrollTop : 0]]),
  );
  const tabs = [...PAGES].filter(([own]) => own !== "compare");
  fill(
    byId("pages"),
    tabs.map(([own, { title }]) =>
      h("a", { href: linkTo(own), "aria-current": title === page?.title && "page" }, title),
    ),
  );
  document.title = `${page?.title ?? "Not found"} · ${lake.name}`;
  byId("tip").hidden = true;
  document.querySelector("dialog")?.close();

  askingAfresh(() => fill(main, page ? page.draw(lake) : empty("There is no such page.")));
  if (!isSame) main.scrollTo(0, 0);
  if (drawnPage && !active?.isConnected) main.focus({ preventScroll: true });
  [drawnPage, drawnSubject] = [name, subject];
  document.body.dataset.route = location.hash;
  restorePlace();
  const heir = document.activeElement;
  if (
    active instanceof HTMLInputElement &&
    heir instanceof HTMLInputElement &&
    heir.type === "search"
  ) {
    heir.setSelectionRange(active.selectionStart, active.selectionEnd);
  }
  main.querySelector(".commits [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const isTyping =
    event.target instanceof Element &&
    event.target.closest("input:not([type=checkbox]), select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    allWith("type=search").at(-1)?.focus();
  } else if (event.key === "Escape") {
    allWith("data-escape")[0]?.click();
  }
}

function enableThemes() {
  const root = document.documentElement;
  /** @param {(storage: Storage) => void} use A file may be denied its storage. */
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // The choice then lasts until the page is left.
    }
  };
  withStorage((storage) => (root.dataset.theme = storage.getItem("lake-theme") ?? ""));
  byId("theme").addEventListener("click", () => {
    const isDark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    const theme = (root.dataset.theme = isDark ? "light" : "dark");
    withStorage((storage) => storage.setItem("lake-theme", theme));
  });
}

/** @param {Lake} lake */
function start(lake) {
  const time = minute(lake.snapshots.at(-1)?.time ?? "");
  fill(byId("lake-name"), lake.name);
  fill(byId("as-of"), [
    archive && badge("plain", "offline copy"),
    !lake.shows_values && badge("plain", "no cell values"),
    !lake.is_latest && badge("warn", "not the latest"),
    h(
      "span",
      { "data-tip": !archive && "Reload the page to see later commits" },
      `As of snapshot ${lake.snapshot} · ${time} UTC`,
    ),
  ]);
  addEventListener("hashchange", () => drawPage(lake));
  drawPage(lake);
}

enableThemes();
enableTips();
main.addEventListener("filled", restorePlace);
document.addEventListener("keydown", shortcut);
byId("skip").addEventListener("click", () => main.focus());
fill(main, h("p", { class: "loading" }, "Opening the lake…"));
void ask("lake").then(start, (error) => fill(main, h("div", { class: "page" }, failure(error))));
