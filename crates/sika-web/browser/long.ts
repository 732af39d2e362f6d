import type { Page } from "playwright-core";
import { expect } from "vitest";

/** Four messages: a request, a tool call, its result and an answer in Markdown. */
function turn(number: number) {
  const id = `call-${number}`;
  const answer = `Answer ${number}. ${"Some **bold** words and `code` in a sentence. ".repeat(6)}\n\n- One\n- Two\n\n| A | B |\n|---|---|\n| 1 | 2 |`;
  return [
    { role: "user", content: `Request ${number}` },
    { role: "assistant", content: "", tool_calls: [{ id, name: "read_file", args: { path: `notes-${number}.md` } }] },
    { role: "tool", tool_call_id: id, name: "read_file", content: "A line of the file.\n".repeat(20) },
    { role: "assistant", content: answer },
  ];
}

/** Makes a thread titled "Long" for whoever the page is signed in as. */
export async function createLongThread(page: Page, turns: number): Promise<string> {
  const messages = Array.from({ length: turns }, (_, place) => turn(place + 1)).flat();
  const token = (await page.context().cookies()).find(({ name }) => name === "csrf_token")?.value ?? "";
  const data = { supersteps: [{ updates: [{ values: { title: "Long", messages } }] }] };
  const thread = await (
    await page.request.post(new URL("/api/threads", page.url()).href, { data, headers: { "x-csrf-token": token } })
  ).json();
  expect(thread.values.messages).toHaveLength(4 * turns);
  return thread.thread_id;
}
