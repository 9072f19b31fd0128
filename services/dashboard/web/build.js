// Bundles the browser's files into the folder that the binary embeds, with the licences of what went in.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const dist = "../internal/assets/dist";
rmSync(dist, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/app.ts", "src/editor.ts", "styles/app.css"],
  entryNames: "[name]",
  outdir: dist,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  loader: { ".woff2": "dataurl" },
  inject: ["src/htmx.ts"],
  legalComments: "none",
  metafile: true,
  logOverride: { "direct-eval": "silent" }, // htmx has one, which its settings and the policy both turn off.
});
copyFileSync("src/icon.svg", `${dist}/icon.svg`);

const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => /^node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const licences = [...packages].sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} has no licence file`);
  const version = /"version": "(.*?)"/.exec(readFileSync(`${folder}/package.json`, "utf8"))?.[1];
  return `== ${folder.replace("node_modules/", "")} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
writeFileSync(`${dist}/licences.txt`, licences.join("\n"));
