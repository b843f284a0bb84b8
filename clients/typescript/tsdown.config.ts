import { readFileSync } from "node:fs";
import { defineConfig, type UserConfig } from "tsdown";

/** One of the web page's files. They are committed, so that installing with pip needs no Node. */
function forPage(name: string, entry: string, libraries: string[]): UserConfig {
  // It holds parts of these libraries, so it must carry their licences.
  const licences = libraries.map((library) => {
    const file = `node_modules/${library}/${library === "valibot" ? "LICENSE.md" : "LICENSE"}`;
    return `/*! ${library}\n\n${readFileSync(file, "utf8").trim()}\n*/`;
  });
  return {
    name: `page-${name}`,
    entry: { [name]: entry },
    outDir: "../../worker/moorlog/api/web",
    clean: false,
    platform: "browser",
    target: "es2023",
    deps: { alwaysBundle: [/./], onlyBundle: libraries },
    dts: false,
    minify: true,
    banner: "/*! Built from clients/typescript by `npm run build:page`. Do not edit. */",
    footer: licences.join("\n"),
  };
}

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

export default defineConfig([
  {
    name: "package",
    entry: ["src/index.ts", "src/ai.ts", "src/moorlog-verify.ts"],
    platform: "neutral",
    deps: { neverBundle: [/^node:/] },
    dts: true,
  },
  forPage("moorlog", "src/page.ts", Object.keys(dependencies)),
  forPage("preact", "src/preact.ts", ["preact", "@preact/signals", "@preact/signals-core", "htm"]),
]);
