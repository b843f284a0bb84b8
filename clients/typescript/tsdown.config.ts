import { readFileSync } from "node:fs";
import { defineConfig } from "tsdown";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** The page's file holds parts of these libraries, so it must carry their licences. */
const licences = Object.keys(dependencies).map((name) => {
  const file = name === "valibot" ? "LICENSE.md" : "LICENSE";
  return `/*! ${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8").trim()}\n*/`;
});

export default defineConfig([
  {
    name: "package",
    entry: ["src/index.ts", "src/ai.ts", "src/moorlog-verify.ts"],
    platform: "neutral",
    deps: { neverBundle: [/^node:/] },
    dts: true,
  },
  // This one is committed, so that installing Moorlog with pip needs no Node.
  {
    name: "page",
    entry: { moorlog: "src/page.ts" },
    outDir: "../../worker/moorlog/api/web",
    clean: false,
    platform: "browser",
    target: "es2023",
    deps: { alwaysBundle: [/./], onlyBundle: Object.keys(dependencies) },
    dts: false,
    minify: true,
    banner: "/*! Built from clients/typescript by `npm run build:page`. Do not edit. */",
    footer: licences.join("\n"),
  },
]);
