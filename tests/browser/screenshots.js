// Renews the pictures in docs/images. LAKE_BINARY names the command, unless it is on the path.

import { fileURLToPath } from "node:url";
import { Study } from "./support.js";

const PICTURES = {
  changes: ["changes", 520],
  lineage: ["lineage?table=results.teae_summary&column=pct_subjects", 560],
};

const study = new Study();
try {
  study.lake("demo", "study");
  const url = await study.serve();
  for (const [name, [address, height]] of Object.entries(PICTURES)) {
    const path = fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url));
    await study.visit(`${url}#/${address}`, (page) => page.screenshot({ path }), {
      viewport: { width: 1366, height },
    });
  }
} finally {
  await study.close();
}
