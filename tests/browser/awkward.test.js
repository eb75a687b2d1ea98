// Text that looks like markup, wide tables, long histories, and a lake in which not all is well.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Study, click, rows, says, search, settled, texts } from "./support.js";

const MARKUP = `</script><script>alert(1)</script><img src=x onerror="alert('2')"><!-- &amp; #?%`;
const [text, name] = [`'${MARKUP.replaceAll("'", "''")}'`, `"${MARKUP.replaceAll('"', '""')}"`];
const wide = (spell) =>
  Array.from({ length: 96 }, (_, index) => spell(`c${index}`, index)).join(", ");

const study = new Study();
after(() => study.close());
const commit = (sql) =>
  study.lake("sql", "-m", MARKUP, "--author", MARKUP, "--extra-info", MARKUP, sql);
study.lake("init");
commit(`CREATE SCHEMA ${name}; CREATE TABLE ${name}.${name} AS SELECT 1 AS id, 'plain' AS ${name};
  COMMENT ON TABLE ${name}.${name} IS ${text}; COMMENT ON COLUMN ${name}.${name}.${name} IS ${text};
  CREATE TABLE made AS SELECT ${name} || ${text} AS ${name} FROM ${name}.${name}`);
commit(`UPDATE ${name}.${name} SET ${name} = ${text}`);
commit(
  `CREATE SCHEMA checks; CREATE VIEW checks.${name} AS FROM ${name}.${name}; COMMENT ON VIEW checks.${name} IS ${text}`,
);
study.lake("set", "create", "cut", "--member", "made", "-m", MARKUP);
study.lake(
  "sql",
  `CREATE TABLE w1 AS SELECT ${wide((column, index) => `range + ${index} AS ${column}`)} FROM range(150);
   CREATE TABLE w2 AS SELECT ${wide((column) => `${column} * 2 AS ${column}`)} FROM w1;
   UPDATE w2 SET c90 = -1 WHERE c0 = 298;
   CREATE TABLE blanks AS SELECT 'a' AS a, NULL::VARCHAR AS b, 'NULL' AS c;
   UPDATE blanks SET a = 'a ', b = '', c = NULL; ALTER TABLE blanks RENAME TO renamed;
   ${"INSERT INTO renamed (a) VALUES ('x');".repeat(50)} DROP TABLE renamed`,
);
const served = await study.serve();

for (const [how, url] of Object.entries({ served, "in a file": study.file() })) {
  test(`users' text stays text on every page (${how})`, () =>
    study.visit(url, async (page) => {
      const shows = async (...selectors) => {
        for (const selector of selectors) {
          assert.ok(
            (await texts(page, selector)).some((own) => own.includes(MARKUP)),
            selector,
          );
        }
        assert.equal(await page.locator("img, script").count(), 2);
      };
      assert.deepEqual(await texts(page, ".tile strong"), [
        "1 stale",
        "1 of 1 failing",
        "1 set",
        "Verified",
      ]);
      await click(page, "link", /^Sets/);
      await shows(".findings li", ".group", "td.wraps");
      await click(page, "link", /^Checks/);
      await shows(".findings td", ".findings th", ".findings a");
      await click(page, "link", MARKUP, "[aria-label=Tables]");
      await shows("h1 small", ".grid");
      await click(page, "link", "History", ".tabs");
      await shows(".what", ".who");
      await page.locator(".timeline a").first().click();
      await settled(page);
      await shows("h1", ".byline b", "td.changed ins", "th small", ".facets a", "pre");
      await page.locator("td.changed").hover();
      await shows("#tip");
      await click(page, "button", "Open row 0");
      await shows("dialog ins");
      await page.keyboard.press("Escape");
      await click(page, "link", "Lineage");
      await click(page, "link", MARKUP, ".node");
      await shows(".node li a", ".inspector nav");
      assert.ok((await texts(page, ".expression"))[0].endsWith(text));
    }));
}

test("each plot is well-formed SVG, whose text is inside the picture", () =>
  study.visit(served, async (page) => {
    for (const plot of ["history", "changes", "files"]) {
      const found = await page.evaluate(
        (svg) => {
          const parsed = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
          document.body.replaceChildren(parsed);
          parsed.style.flex = "none";
          const frame = parsed.getBoundingClientRect();
          const isOutside = (box) =>
            box.left < frame.left ||
            box.right > frame.right ||
            box.top < frame.top ||
            box.bottom > frame.bottom;
          const outside = [...parsed.querySelectorAll("text")].filter((own) =>
            isOutside(own.getBoundingClientRect()),
          );
          return [
            parsed.localName,
            parsed.querySelectorAll("parsererror, script, img").length,
            outside.map((own) => own.textContent),
          ];
        },
        study.lake("plot", plot, "--limit", "99"),
      );
      assert.deepEqual(found, ["svg", 0, []], plot);
    }
  }));

test("a table of 96 columns stays legible", () =>
  study.visit(`${served}#/lineage`, async (page) => {
    const columns = page.locator("[aria-label=w2] li a");
    assert.equal(await columns.count(), 5);
    assert.ok((await columns.first().boundingBox()).height >= 14);
    await click(page, "button", /91 more columns/, "[aria-label=w2]");
    assert.equal(await columns.count(), 96);
    await page.getByLabel("Find a table, column or label").fill("w2.c77");
    await click(page, "link", "w2.c77");
    assert.deepEqual(await texts(page, ".node li > *"), ["c77", "c77 * 2", "c77"]);

    await page.goto(`${served}#/changes?table=w2`);
    await settled(page);
    await page.locator(".commits a").nth(1).click();
    await settled(page);
    assert.deepEqual(await rows(page), [["update149", "298", "478 → -1"]]);
    await click(page, "link", "All 96 columns");
    assert.equal((await rows(page))[0].length, 97);
  }));

test("a long history is paged, and follows a table that was renamed and dropped", () =>
  study.visit(`${served}#/history`, async (page) => {
    await page.getByLabel("Table", { exact: true }).selectOption("renamed (dropped)");
    await settled(page);
    await says(page, /1–50 of 54 commits/);
    await click(page, "button", "Last page of commits");
    await click(page, "link", /changed rows of blanks/, ".timeline");
    assert.deepEqual(await texts(page, "td.changed"), ["a → a␣", "NULL → empty", "NULL → NULL"]);
    assert.equal(await page.locator("td.changed .absent").count(), 3);
    await click(page, "link", "Open the table");
    await says(page, /It has been dropped since/);
    assert.deepEqual(await rows(page), [["1", "a␣", "empty", "NULL"]]);
  }));

test("a file says where it is cut, and what it leaves out", async () => {
  await study.visit(study.file("--max-rows", "120"), async (page) => {
    await says(page, /at most 120 rows of each table in each commit. That cuts 2 changes short/);
    await page.goto(`${page.url().split("#")[0]}#/changes?table=w1`);
    await settled(page);
    await says(page, /only 120 of these 150 changed rows/);
    await search(page, "Search old and new values", "244");
    await says(page, /No row matches/);
  });
  await study.visit(`${study.file("--no-rows", "--no-verify")}#/changes?table=w2`, async (page) => {
    await says(page, /151 rows changed. All cell values are left out/);
    assert.equal((await texts(page, ".facets a")).at(-1), "c901");
    await click(page, "link", "Overview");
    assert.equal((await texts(page, ".tile strong")).at(-1), "Not verified");
  });
});

test("an address that names nothing gets words, and no error in the console", () =>
  study.visit(served, async (page) => {
    for (const [address, words] of [
      ["nowhere", /no such page/],
      ["table?name=nothing", /there is no table nothing/],
      ["table?name=w1&snapshot=999", /The last snapshot here is/],
      ["changes?snapshot=999", /The last snapshot here is/],
      ["changes?table=w1&offset=900", /No row matches/],
      ["compare?table=w1&from=4&to=9&by=%7B", /malformed/],
      ["lineage?table=__proto__", /The lineage has no __proto__/],
    ]) {
      await page.goto(`${served}#/${address}`);
      await settled(page);
      await says(page, words);
    }
  }));

test("a new search of the commits starts at its first match", () =>
  study.visit(`${served}#/changes?find=renamed`, async (page) => {
    await click(page, "button", "Next page of commits");
    await search(page, "Search the commits", "blanks");
    assert.equal(await page.locator(".commits a").count(), 3);
  }));
