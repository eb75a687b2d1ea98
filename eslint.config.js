import js from "@eslint/js";
import globals from "globals";

const parsesText = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    files: ["crates/lake-cli/viewer/*.js"],
    languageOptions: { globals: globals.browser },
    // Users' text stays text.
    rules: {
      "no-restricted-properties": ["error", ...parsesText.map((property) => ({ property }))],
    },
  },
  {
    files: ["tests/browser/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
