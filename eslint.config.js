import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  globalIgnores([".venv/"]),
  {
    files: ["settlewatch/views/static/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: { ...globals.browser, Plotly: "readonly" } },
    rules: { "no-var": "error", "prefer-const": "error", eqeqeq: ["error", "smart"] },
  },
]);
