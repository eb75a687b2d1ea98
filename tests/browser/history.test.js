// Histories in which names move, definitions change and snapshots expire.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Study, click, rows, says, search, settled, texts } from "./support.js";

const LONG = "The subject reported a headache on the";

const study = new Study();
after(() => study.close());
study.lake("init");
study.lake(
  "sql",
  `CREATE SCHEMA checks; CALL set_option('expire_older_than', '1 year');
   CREATE TABLE ae AS SELECT range AS id, 'MILD' AS sev FROM range(150);
   UPDATE ae SET sev = 'SEVERE' WHERE id = 140;
   BEGIN; ALTER TABLE ae ADD note VARCHAR; UPDATE ae SET note = '${LONG} first day' WHERE id = 140; COMMIT;
   CREATE TABLE staged AS SELECT * REPLACE (replace(note, 'first', 'third') AS note) FROM ae;
   BEGIN; ALTER TABLE ae RENAME TO ae_old; ALTER TABLE staged RENAME TO ae; COMMIT;
   DROP TABLE ae_old;
   CREATE VIEW checks.severe AS FROM ae WHERE id > 18;
   CREATE OR REPLACE VIEW checks.severe AS FROM ae WHERE id > 999;
   CALL ducklake_expire_snapshots('lake', versions => [0, 1])`,
);

for (const [how, url] of Object.entries({
  served: await study.serve(),
  "in a file": study.file(),
})) {
  test(`one row is followed through all commits (${how})`, () =>
    study.visit(`${url}#/changes?table=ae`, async (page) => {
      await says(page, /1–100 of 302 rows/);
      assert.deepEqual(await texts(page, ".facets a"), [
        "All302",
        "Inserted300",
        "Updated2",
        "Deleted0",
        "sev1",
        "note1",
      ]);
      await click(page, "button", "Next page of rows");
      const second = await rows(page);
      assert.deepEqual(
        [49, 50, 51, 52, 99].map((place) => [second[place][0], second[place][1][0]]),
        [
          ["insert149", "5"],
          ["update140", "4"],
          ["update140", "3"],
          ["insert0", "2"],
          ["insert47", "2"],
        ],
      );
      // The column came later.
      assert.deepEqual(second[51].slice(2), ["140", "MILD → SEVERE", ""]);
      await search(page, "Search old and new values", "severe");
      assert.deepEqual(
        (await rows(page)).map((row) => row[1][0]),
        ["5", "4", "3"],
      );
      await click(page, "link", /^sev/, ".facets");
      assert.deepEqual(await texts(page, "td.changed"), ["MILD → SEVERE"]);
    }));

  test(`a staged table that takes another's name is compared with it (${how})`, () =>
    study.visit(`${url}#/changes?table=ae&snapshot=6`, async (page) => {
      await says(page, /renamed from staged, and so took the place of another table/);
      await click(page, "link", /See which cells differ/);
      await says(page, /At snapshot 5, ae was the table whose last name is ae_old/);
      assert.deepEqual(await texts(page, "td.changed"), [
        "… on the first day → … on the third day",
      ]);
      assert.deepEqual(await texts(page, "td.changed mark"), ["first", "third"]);
    }));

  test(`a drop, a weakened check and expiry are spelled out (${how})`, () =>
    study.visit(`${url}#/changes`, async (page) => {
      await says(page, /It replaced view checks.severe[^]*Before[^]*> 18[^]*After[^]*> 999/);
      await click(page, "link", /^schema change 7/);
      await says(page, /ae_old was dropped, with its 150 rows/);
      await click(page, "link", "History");
      const asides = await texts(page, ".timeline .aside");
      assert.equal(asides.length, 3);
      assert.match(
        asides.join("|"),
        /^Expired snapshots 0 to 1.*\|2 snapshots of the lake expired\|.*expire_older_than/,
      );
    }));

  if (how !== "served") continue;
  test("a name means the table that had it then", () =>
    study.visit(`${url}#/table?name=ae&snapshot=2`, async (page) => {
      await says(page, /As of snapshot 2. It has been dropped since/);
      assert.deepEqual((await rows(page))[0], ["1", "0", "MILD"]);
      await page.goto(`${url}#/table?name=staged&snapshot=5`);
      await settled(page);
      await says(page, /It is now called ae/);
    }));
}
