// The official MCP client hands Sika a task, over each transport and each era of the protocol.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { SIKA_URL = "", SIKA_API_KEY = "", SIKA_COMMAND = "[]" } = process.env;
const [command = "", ...args]: string[] = JSON.parse(SIKA_COMMAND);
const requestInit = { headers: { authorization: `Bearer ${SIKA_API_KEY}` } };
const transports = {
  http: () => new StreamableHTTPClientTransport(new URL("/mcp", SIKA_URL), { requestInit }),
  stdio: () => new StdioClientTransport({ command, args }),
};

for (const [name, transport] of Object.entries(transports)) {
  for (const mode of ["legacy", { pin: "2026-07-28" }] as const) {
    test(`a task over ${name}, ${JSON.stringify(mode)}`, async (context) => {
      const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
      await client.connect(transport());
      context.after(() => client.close());
      assert.ok((await client.listTools()).tools.some((tool) => tool.name === "run_task"));

      const progress: unknown[] = [];
      const task = { task: "Shout the note", files: [{ name: "note.txt", text: "tea 茶" }] };
      const onprogress = ({ message }: { message?: string }) => progress.push(message);
      const result = await client.callTool({ name: "run_task", arguments: task }, { onprogress });
      const { answer, files } = result.structuredContent as { answer: string; files: string[] };
      assert.equal(answer, "It is shouted");
      assert.ok(progress.includes("bash"));
      const [file] = (await client.readResource({ uri: files[0] ?? "" })).contents;
      assert.equal(file && "text" in file && file.text, "TEA 茶");
    });
  }
}
