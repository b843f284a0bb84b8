import openapiTS, { astToString } from "openapi-typescript";
import ts from "typescript";
import { expect, test } from "vitest";
import { setting, url, writeModule } from "./stack.ts";

const CALLER = `
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

export async function colourOfTea(baseUrl: string, key: string): Promise<unknown> {
  const api = createClient<paths>({ baseUrl, headers: { Authorization: "Bearer " + key } });
  const params = { header: { "Moorlog-User": "generated" } };
  const body = { content: "Likes tea.", metadata: { colour: "green" } };
  const { error } = await api.POST("/v1/memories", { params, body });
  if (error) return error.error;
  const question = { query: "", where: { colour: { $ne: "black" } } };
  const { data } = await api.POST("/v1/recall", { params, body: question });
  return data?.hits[0]?.metadata.colour;
}

// @ts-expect-error: a memory needs its content
export const empty: paths["/v1/memories"]["post"]["requestBody"]["content"]["application/json"] = {};
`;

test("the OpenAPI document generates a client that compiles and works", async () => {
  const types = astToString(await openapiTS(await (await fetch(`${url}/openapi.json`)).json()));
  expect(types.match(/^.*Record<string, never>.*$/gm)).toEqual([
    "export type webhooks = Record<string, never>;",
    "export type $defs = Record<string, never>;",
  ]);
  writeModule("api.ts", types);
  const path = writeModule("caller.ts", CALLER);
  const options = { strict: true, skipLibCheck: true, types: [], module: ts.ModuleKind.NodeNext };
  const complaints = ts.getPreEmitDiagnostics(ts.createProgram([path], options));
  expect(complaints.map((it) => ts.flattenDiagnosticMessageText(it.messageText, "\n"))).toEqual([]);
  const { colourOfTea } = await import(path);
  expect(await colourOfTea(url, setting("MOORLOG_API_KEY"))).toBe("green");
});
