// Whether all is well: stale tables, checks, sets and verification, as tiles that open.

import { NotInFile, archive } from "./archive.js";
import { fill, h } from "./dom.js";
import { count, number, second, size } from "./format.js";
import { columnHeading, grid, headings, valueCell } from "./grid.js";
import { here, linkTo, param } from "./route.js";
import { ask } from "./source.js";
import { authorOf } from "./timeline.js";
import { badge, card, failure, later, sentence } from "./widgets.js";

/** @typedef {{tone: "good" | "warn" | "bad" | "plain", headline: string, summary: Child, details?: Child}} Status */

/** Verifying reads every file, so a larger lake waits to be asked. */
const MOST_VERIFIED_UNASKED = 1e9;
let isVerifyingAsked = false;

/**
 * @param {string} name
 * @param {Cell} [text]
 */
export function tableLink(name, text = null) {
  return h("a", { href: linkTo("table", { name }) }, text ?? name);
}

/** @returns {Promise<Status>} */
async function staleStatus() {
  const stale = await ask("stale");
  if (!stale.length) {
    return { tone: "good", headline: "Up to date", summary: "No table is behind its inputs" };
  }
  const items = stale.map(({ table, reasons, obstacles }) =>
    h(
      "li",
      {},
      tableLink(table),
      `: ${reasons.join("; ")}`,
      obstacles.length > 0 && h("small", {}, `It cannot be rebuilt: ${obstacles.join("; ")}`),
    ),
  );
  return {
    tone: "warn",
    headline: `${number(stale.length)} stale`,
    summary: stale.map((own) => own.table).join(", "),
    details: [h("ul", {}, items), h("p", {}, h("code", {}, "lake rebuild"), " makes them again.")],
  };
}

/** @returns {Promise<Status>} */
async function checksStatus() {
  const checks = await ask("checks");
  if (!checks.length) return { tone: "plain", headline: "None", summary: "No check is defined" };
  const failing = checks.filter((check) => check.n_fail !== 0);
  const items = [...failing, ...checks.filter((check) => check.n_fail === 0)].map((check) => {
    const { n_fail, sample, error } = check;
    const rows = sample?.rows.map((row) =>
      h(
        "tr",
        {},
        row.map((cell, place) => valueCell(sample.columns[place], cell)),
      ),
    );
    const verdict = error ? "cannot run" : n_fail ? `${count(n_fail, "failing row")}` : "passes";
    return h(
      "li",
      {},
      badge(n_fail === 0 ? "good" : "bad", verdict),
      " ",
      tableLink(check.view, check.name),
      check.label && `: ${check.label}`,
      error && h("small", {}, error),
      sample && rows?.length
        ? grid(
            check.name,
            sample.columns.map((own) => columnHeading(own)),
            rows,
          )
        : null,
      rows && (n_fail ?? 0) > rows.length && h("small", {}, `The first ${rows.length} are shown.`),
    );
  });
  return {
    tone: failing.length ? "bad" : "good",
    headline: failing.length
      ? `${number(failing.length)} of ${number(checks.length)} ${failing.some((check) => check.error) ? "not passing" : "failing"}`
      : "All pass",
    summary: failing.map((check) => check.name).join(", ") || count(checks.length, "check"),
    details: h("ul", {}, items),
  };
}

/**
 * @param {Lake} lake
 * @returns {Promise<Status>}
 */
async function setsStatus(lake) {
  const sets = await ask("sets");
  if (!sets.length) return { tone: "plain", headline: "None", summary: "No versions are cited" };
  const items = sets.map((set) => {
    const members = set.members.map(({ name, table, snapshot, rows, hash }) => {
      const link = table && snapshot <= lake.snapshot && linkTo("table", { name: table, snapshot });
      return h(
        "tr",
        {},
        h("td", {}, link ? h("a", { href: link }, name) : name),
        [snapshot, number(rows)].map((value) => h("td", { class: "number" }, value)),
        h("td", { "data-tip": hash }, h("code", {}, hash.slice(0, 12))),
      );
    });
    return h(
      "li",
      {},
      h("b", {}, set.name),
      `, version ${set.version}: ${set.message}`,
      h(
        "small",
        {},
        authorOf(set),
        ` · ${second(set.time)} · citation `,
        h("code", {}, set.citation),
      ),
      grid(set.name, headings("Member", "#Snapshot", "#Rows", "Content hash"), members),
    );
  });
  return {
    tone: "plain",
    headline: count(sets.length, "set"),
    summary: sets.map((set) => `${set.name}@${set.citation.slice(0, 8)}`).join(", "),
    details: h("ul", {}, items),
  };
}

/** @returns {Promise<Status>} */
async function verificationStatus() {
  const found = await ask("verification");
  const problems = found.problems.map(({ kind, snapshot, detail }) =>
    h("li", {}, badge("bad", kind), " ", detail ?? (snapshot !== null && `snapshot ${snapshot}`)),
  );
  const unsealed = found.unsealed.map(([first, last]) =>
    h(
      "li",
      {},
      badge("warn", "unsealed"),
      ` Another program committed ${first === last ? `snapshot ${first}` : `snapshots ${first} to ${last}`}, or the chain began later.`,
    ),
  );
  const sizes = found.files_unsealed
    ? `, and the size of ${count(found.files_unsealed, "unsealed file")}`
    : "";
  const checked = `Checked the catalog and ${count(found.files_hashed, "file")}${sizes}`;
  const when = archive ? "when this file was written" : "since this page was loaded";
  return {
    tone: problems.length ? "bad" : unsealed.length ? "warn" : "good",
    headline: problems.length
      ? count(found.problem_count, "problem")
      : unsealed.length
        ? "Partly sealed"
        : "Verified",
    summary:
      unsealed.length && !problems.length ? "The chain does not cover every snapshot" : checked,
    details: [
      h("p", {}, `${checked}, up to snapshot ${found.snapshot}, ${when}.`),
      h(
        "ul",
        {},
        problems,
        unsealed,
        found.notes.map((note) => h("li", {}, sentence(note))),
      ),
      found.problem_count > problems.length &&
        h("p", {}, `The first ${problems.length} are shown; lake verify lists all.`),
      found.head && h("p", {}, "Head of the hash chain: ", h("code", {}, found.head)),
      found.head &&
        h(
          "p",
          { class: "muted" },
          "Whoever can write the catalog can recompute the chain. Keep the head elsewhere, for lake verify --head.",
        ),
    ],
  };
}

/**
 * @param {string} title
 * @param {Status} status
 * @param {HTMLElement} panel Where its details go while it is open.
 */
function tile(title, { tone, headline, summary, details }, panel) {
  const isOpen = param("open") === title.toLowerCase();
  if (isOpen && details) fill(panel, card(title, null, h("div", { class: "findings" }, details)));
  const content = [h("span", {}, title), h("strong", {}, headline), h("small", {}, summary)];
  if (!details) return h("div", { class: `tile ${tone}` }, content);
  const href = here({ open: !isOpen && title.toLowerCase() });
  return h(
    "a",
    { class: `tile ${tone}`, href, "aria-expanded": isOpen, "data-focus": title },
    content,
  );
}

/**
 * @param {Lake} lake
 * @param {number} bytes
 */
export function statusTiles(lake, bytes) {
  const panel = h("div", { class: "later" });
  /**
   * @param {string} title
   * @param {Promise<Status>} status
   */
  const pending = (title, status) =>
    later(
      status,
      (status) => tile(title, status, panel),
      (error) =>
        error instanceof NotInFile
          ? tile(
              title,
              { tone: "plain", headline: "Not verified", summary: "The file was written without" },
              panel,
            )
          : tile(
              title,
              {
                tone: "bad",
                headline: "Error",
                summary: "It could not be checked",
                details: failure(error),
              },
              panel,
            ),
      tile(title, { tone: "plain", headline: "Checking…", summary: "\u00a0" }, panel),
    );
  const verify = () => {
    isVerifyingAsked = true;
    dispatchEvent(new Event("hashchange"));
  };
  const button = h(
    "button",
    { type: "button", "data-focus": "Verification", onclick: verify },
    `Verify ${size(bytes)} now`,
  );
  return [
    h(
      "div",
      { class: "tiles" },
      pending("Derived tables", staleStatus()),
      pending("Checks", checksStatus()),
      pending("Sets", setsStatus(lake)),
      archive || isVerifyingAsked || bytes <= MOST_VERIFIED_UNASKED
        ? pending("Verification", verificationStatus())
        : tile("Verification", { tone: "plain", headline: "Not verified", summary: button }, panel),
    ),
    panel,
  ];
}
