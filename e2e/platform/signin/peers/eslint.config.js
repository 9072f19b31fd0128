import tseslint from "typescript-eslint";

export default tseslint.config({ ignores: ["dist", "eslint.config.js"] }, tseslint.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
});
