// An auditor's way through the demo lake, both served and as a file.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Study, click, rows, says, search, settled, texts } from "./support.js";

const study = new Study();
after(() => study.close());
study.lake("demo", "study");
const served = await study.serve();

for (const [how, url] of Object.entries({ served, "in a file": study.file() })) {
  test(`the correction is found, and MILD has become SEVERE (${how})`, () =>
    study.visit(url, async (page) => {
      assert.deepEqual(await texts(page, ".tile strong"), [
        "Up to date",
        "None",
        "None",
        "Verified",
      ]);
      assert.deepEqual((await rows(page))[1], ["ae ", "Adverse Events", "144", "9", "4.2 kB", "2"]);
      await click(page, "link", "History");
      assert.deepEqual(await texts(page, ".timeline .id"), [..."876543210"]);
      assert.equal(
        await page.locator(".volume a").last().getAttribute("aria-label"),
        "Snapshot 8: 153 inserted, 1 updated",
      );
      await search(page, "Search the commits", "dq-042");
      assert.deepEqual(await texts(page, ".timeline .id"), ["8"]);

      await click(page, "link", /DQ-042/, ".timeline");
      await says(page, /Data Manager · .* UTC · snapshot 8/);
      const [row, ...others] = await rows(page);
      assert.deepEqual([row[3], row[4], others], ["01-701-1015", "1.0", []]);
      assert.deepEqual(await texts(page, "td.changed"), ["MILD → SEVERE"]);
      assert.deepEqual(await texts(page, ".facets a"), [
        "All1",
        "Inserted0",
        "Updated1",
        "Deleted0",
        "AESEV1",
      ]);
      await click(page, "link", "Old");
      assert.deepEqual(await texts(page, "td.changed"), ["MILD"]);
      await page.locator("td.changed").hover();
      assert.deepEqual(await texts(page, "#tip:visible"), ["Old: MILD\nNew: SEVERE"]);
      await click(page, "link", "New");
      assert.deepEqual(await texts(page, "td.changed"), ["SEVERE"]);
      await click(page, "link", "Cells");
      assert.deepEqual((await rows(page))[0].slice(1), [
        "8",
        "DEMO01",
        "01-701-1015",
        "1.0",
        "AESEV",
        "MILD",
        "SEVERE",
      ]);
      await page.getByText("Show 3 statements").click();
      await says(page, /UPDATE silver.ae SET AESEV = 'SEVERE'/);
    }));

  test(`a rebuilt table shows the cells that changed (${how})`, () =>
    study.visit(`${url}#/changes`, async (page) => {
      await click(page, "link", /gold.adae/, ".tabs");
      await says(page, /1–100 of 144 rows/);
      await click(page, "button", "Next page of rows");
      assert.equal((await rows(page)).length, 44);
      await click(page, "link", /See which cells differ/);
      await says(page, /Guessed key\s+USUBJID.*\s+AESEQ/);
      assert.deepEqual(await rows(page), [
        ["updateopen", "01-701-1015", "1.0", "MILD → SEVERE", "MILD → SEVERE"],
      ]);
      await page.goBack();
      await settled(page);
      await says(page, /101–144 of 144 rows/);
    }));

  test(`pct_subjects is isolated back to bronze (${how})`, () =>
    study.visit(url, async (page) => {
      await click(page, "link", "Lineage");
      assert.equal(await page.locator(".node").count(), 11);
      await page.getByRole("link", { name: "pct_subjects" }).hover();
      await says(page, /pct_subjects · DOUBLE/, "#tip");
      await click(page, "link", "pct_subjects");
      const tables = ["bronze.ae", "bronze.dm", "silver.ae", "silver.dm", "gold.adae", "gold.adsl"];
      // They come from left to right.
      assert.deepEqual(await texts(page, ".node h2"), [...tables, "results.teae_summary"]);
      assert.deepEqual(await texts(page, ".node li a"), [
        ...tables.map(() => "USUBJID"),
        "pct_subjects",
      ]);
      assert.equal(await page.locator(".edge").count(), 6);
      assert.equal((await texts(page, ".expression")).at(-1), "(100 * n_subjects) / n_saf");

      await page.getByLabel("Indirect edges").check();
      await settled(page);
      await says(page, /gold.adae.TRTEMFL/, ".inspector");
      assert.ok((await page.locator(".edge.indirect").count()) > 0);
      await page.keyboard.press("Escape");
      await settled(page);
      assert.equal(await page.locator(".node").count(), 11);
    }));
}

test("a table is read at any snapshot, with its labels, history and recipe", () =>
  study.visit(`${served}#/table?name=silver.ae`, async (page) => {
    await search(page, "Search the cells", "01-701-1015");
    assert.equal((await rows(page))[0][6], "SEVERE");
    await page.getByLabel("At snapshot").fill("7");
    await page.keyboard.press("Enter");
    await page.getByText("As of snapshot 7").waitFor();
    await settled(page);
    assert.equal((await rows(page))[0][6], "MILD");
    await click(page, "link", "Columns");
    assert.deepEqual((await rows(page))[5].slice(1, 4), ["AESEV", "Severity/Intensity", "VARCHAR"]);
    await click(page, "link", "Recipe");
    await says(page, /read bronze.ae@2[^]*Macros that this calls[^]*blank_to_null\(\w+\) AS /);
    await click(page, "link", "History", ".tabs");
    assert.deepEqual(await texts(page, ".timeline .id"), ["8", "3"]);
  }));

test("any two versions are compared by a key of one's choice", () =>
  study.visit(`${served}#/compare?table=gold.adae&from=5&to=8`, async (page) => {
    await click(page, "link", "Take AESEQ out of the key");
    await says(page, /duplicate keys/);
    await page.getByLabel("Add a column to the key").selectOption("AESEQ");
    await settled(page);
    assert.deepEqual(await texts(page, "td.changed"), ["MILD → SEVERE", "MILD → SEVERE"]);
  }));

test("the keyboard alone reaches the correction and the lineage", () =>
  study.visit(served, async (page) => {
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      await settled(page);
    };
    const tabTo = async (pattern) => {
      for (let stops = 0; stops < 60; stops++) {
        await page.keyboard.press("Tab");
        if (pattern.test(await focused())) return;
      }
      assert.fail(`Tab never reaches ${pattern}`);
    };
    await tabTo(/^Changes$/);
    await press("Enter");
    await tabTo(/^8 DQ-042/);
    await press("ArrowDown", "Enter");
    assert.match(await focused(), /^7 Add the protocol/);
    await says(page, /column added\s+AGEGR2 VARCHAR/);
    await press("ArrowUp", "Enter");
    await tabTo(/^33$/);
    await press("Enter");
    assert.deepEqual((await rows(page, "dialog"))[5], [
      "AESEVSeverity/Intensity",
      "MILD",
      "SEVERE",
    ]);
    await press("Escape");
    await tabTo(/^Lineage$/);
    await press("Enter");
    await press("/");
    await page.keyboard.type("pct_");
    await press("Enter");
    assert.deepEqual(await texts(page, "h1"), ["results.teae_summary.pct_subjects"]);
  }));

test("the diagram and its tables are dragged, and it zooms", () =>
  study.visit(`${served}#/lineage`, async (page) => {
    const [first, last] = [page.locator(".node h2").first(), page.locator(".node h2").last()];
    const places = async () => Promise.all([first, last].map((own) => own.boundingBox()));
    const moved = async (x, y) => {
      const before = await places();
      await page.mouse.move(x, y);
      await page.mouse.down();
      await page.mouse.move(x + 30, y + 20, { steps: 3 });
      await page.mouse.up();
      return (await places()).map((box, index) => Math.round(box.x - before[index].x));
    };
    assert.deepEqual(await moved(1300, 690), [30, 30]);
    const [box] = await places();
    assert.deepEqual(await moved(box.x + 20, box.y + 10), [30, 0]);
    assert.match(page.url(), /#\/lineage$/);
    await click(page, "button", "Zoom in");
    assert.equal(Math.round(((await places())[0].width / box.width) * 100), 125);
  }));

test("it follows the system's theme, and has a switch", () =>
  study.visit(
    served,
    async (page) => {
      const red = () =>
        page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
      assert.ok((await red()) < 50);
      await click(page, "button", "Switch between light and dark");
      assert.ok((await red()) > 200);
    },
    { colorScheme: "dark" },
  ));
