// Memory and the knowledge base, against the real binary and a scripted model.

import { afterAll, expect, test } from "vitest";
import { look } from "./look";
import { MODEL_URL, openBrowser, Server } from "./stage";

const model = { name: "scripted", use: "openai-compatible", model: "scripted", base_url: MODEL_URL };
const server = new Server({ models: [model], memory: { mode: "tool" } });
await server.start();
const { browser, page } = await openBrowser();
afterAll(() => Promise.all([browser.close(), server.remove()]));

const press = (name: string | RegExp) => page.getByRole("button", { name, exact: true }).last().click();
const shown = (text: string) => page.getByText(text).first().waitFor();
const gone = (text: string) => page.getByText(text).first().waitFor({ state: "detached" });
const enter = (label: string, text: string) => page.getByLabel(label, { exact: true }).fill(text);

async function chat(words: string) {
  await enter("Message", words);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Regenerate" }).waitFor();
}

test("facts are added, searched, recalled and forgotten", async () => {
  await page.goto(server.link);
  await page.goto(`${server.origin}/settings/memory`);
  await shown("Nothing yet");
  for (const fact of [
    "Wants distances in kilometres, and reports that fit on one page, with the result first",
    "对花生过敏",
  ]) {
    await press("New fact");
    await enter("What to remember", fact);
    await press("Save");
    await page.getByRole("button", { name: `Actions for ${fact}` }).waitFor();
  }
  await press("Edit");
  await enter("Work", "Plans railways in Hangzhou.");
  await press("Save");
  await page.locator("li", { hasText: "Plans railways" }).waitFor();
  await look(page, "memory");

  await page.goto(server.origin);
  await chat("How far is Suzhou?");
  await press("What was recalled");
  await shown("Wants distances");
  await look(page, "recalled");

  await page.goto(`${server.origin}/settings/memory`);
  await shown("Wants distances");
  await enter("Search the facts", "花生");
  await gone("Wants distances");
  await press("Actions for 对花生过敏");
  await press("Forget");
  await press("Delete");
  await shown("No fact matches");
});

test("a chat without memory stays so", async () => {
  await page.goto(server.origin);
  await press("Chat without memory");
  await look(page, "incognito-start");
  await chat("How far is Ningbo?");
  await page.reload();
  await shown("neither reads nor writes memory");
  await look(page, "incognito");
});

test("documents are added, searched and removed", async () => {
  await page.goto(`${server.origin}/settings/knowledge`);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press("Add files")]);
  const files = {
    "员工手册.md": "# 休假\n员工每年有十五天年假。",
    "travel.txt": "Book trains early.",
    "blank.txt": "",
  };
  await chooser.setFiles(
    Object.entries(files).map(([name, text]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) })),
  );
  await enter("Collection", "Policies");
  await press("Add");
  await shown("2 files");
  expect(await page.locator(".alert").innerText()).toContain("blank.txt");
  await look(page, "knowledge");
  await enter("Search the documents", "年假");
  await shown("十五天");
  await look(page, "knowledge-search");
  await enter("Search the documents", "");
  await press("Remove all");
  await press("Delete");
  await shown("No documents yet");
});
