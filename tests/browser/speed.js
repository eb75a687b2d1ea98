// Times how long each page takes to open on a large lake. LAKE_BINARY names a release build.

import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Study } from "./support.js";

const [SNAPSHOTS, RUNS] = [10_000, 5];

const large = `SELECT range AS id, 'S-' || range % 5000 AS subject, md5(range::VARCHAR) AS note, range % 97 AS visit,
  range / 7 AS result, DATE '2026-01-01' + (range % 365)::INTEGER AS day, 'mg' AS unit, range % 3 = 0 AS flag,
  'site ' || range % 40 AS site, range * 3 AS dose FROM range(1000000)`;
const statements = [
  `CREATE TABLE large AS ${large}`,
  "UPDATE large SET dose = dose + 1",
  "CREATE TABLE small (id BIGINT, n BIGINT)",
];
// Of every ten commits, one writes a file and one is a correction.
for (let id = statements.length + 1; id < SNAPSHOTS; id++) {
  if (id % 10 === 0) statements.push(`INSERT INTO small SELECT ${id}, range FROM range(100)`);
  else if (id % 10 === 5) statements.push(`UPDATE small SET n = -1 WHERE id = ${id - 1}`);
  else statements.push(`INSERT INTO small VALUES (${id}, 0)`);
}

const study = new Study();
try {
  study.lake("init");
  writeFileSync(join(study.folder, "make.sql"), statements.join(";\n"));
  study.lake("sql", "-f", "make.sql");
  let start = performance.now();
  const file = study.file();
  console.log(
    `view -o: ${((performance.now() - start) / 1000).toFixed(1)} s, ${(statSync(fileURLToPath(file)).size / 1e6).toFixed(1)} MB`,
  );

  const served = await study.serve();
  for (const [name, url, shown] of [
    ["Overview", `${served}#/overview`, ".grid td"],
    ["History", `${served}#/history`, ".timeline li"],
    ["The latest commit", `${served}#/changes`, ".grid td"],
    ["The changes of all commits", `${served}#/changes?table=small`, ".grid td"],
    ["A million updates, first page", `${served}#/changes?snapshot=2`, "td.changed"],
    ["A million updates, last page", `${served}#/changes?snapshot=2&offset=999900`, "td.changed"],
    ["A million updates, searched", `${served}#/changes?snapshot=2&search=S-4242`, "td.changed"],
    ["A million updates, compared", `${served}#/compare?table=large&from=1&to=2`, "td.changed"],
    ["A table of a million rows", `${served}#/table?name=large`, ".grid td"],
    ["Lineage", `${served}#/lineage`, ".node"],
    ["The file's history", `${file}#/history`, ".timeline li"],
  ]) {
    const times = [[], []];
    for (let run = 0; run < RUNS; run++) {
      const both = await study.visit(url, async (page) => {
        await page.goto("about:blank");
        start = performance.now();
        await page.goto(url, { waitUntil: "commit" });
        await page.waitForFunction((selector) => document.querySelector(selector), shown);
        const first = performance.now() - start;
        await page.waitForFunction(() => !document.querySelector("[aria-busy]"));
        return [first, performance.now() - start];
      });
      both.forEach((time, index) => times[index].push(time));
    }
    const medians = times.map((all) => (all.sort((a, b) => a - b)[RUNS >> 1] / 1000).toFixed(1));
    console.log(`| ${name} | ${medians.join(" s | ")} s |`);
  }
} finally {
  await study.close();
}
