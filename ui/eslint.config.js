import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["src/api/schema.d.ts", "test-results"] },
  js.configs.recommended,
  {
    files: ["**/*.mjs"],
    languageOptions: { globals: { console: "readonly", process: "readonly", performance: "readonly" } },
  },
  {
    files: ["**/*.{ts,tsx}"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/switch-exhaustiveness-check": "error",
      "no-restricted-syntax": [
        "error",
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: "trace text is never markup" },
        { selector: "MemberExpression[property.name='innerHTML']", message: "trace text is never markup" },
      ],
    },
  },
  // Playwright reads what a fixture needs from its first parameter, so one that needs nothing takes `{}`.
  { files: ["e2e/**"], rules: { "no-empty-pattern": "off" } },
  {
    files: ["src/**"],
    extends: [hooks.configs.flat.recommended],
    // This rule advises the React Compiler, which the build does not use.
    rules: { "react-hooks/incompatible-library": "off" },
  },
);
