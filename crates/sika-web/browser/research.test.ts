// Research on an upload: its plan is edited, and its citations are opened.

import { afterAll, expect, test } from "vitest";
import { look } from "./look";
import { MODEL_URL, openBrowser, Server } from "./stage";

const server = new Server({
  models: [{ name: "scripted", use: "openai-compatible", model: "scripted", base_url: MODEL_URL }],
  tools: [{ name: "read_file" }],
});
await server.start();
const { browser, page } = await openBrowser();
afterAll(() => Promise.all([browser.close(), server.remove()]));

const button = (name: string) => page.getByRole("button", { name, exact: true }).first();
const NOTES = "Picking began in March. The spring harvest rose by 12.5%, although the east had a long drought.";

test("a plan is edited, and a citation shows its passage", async () => {
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(server.link);
  await button("Mode Pro").click();
  await page.getByText("Writes a report with checked citations").click();
  const file = { name: "harvest.txt", mimeType: "text/plain", buffer: Buffer.from(NOTES) };
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach files").click()]);
  await chooser.setFiles(file);
  await page.getByRole("textbox").fill("How was the harvest?");
  await button("Send").click();

  await button("Edit the plan").waitFor();
  await button("Workflow").click();
  await look(page, "research-plan");
  await button("Edit the plan").click();
  await button("Remove").click();
  await page.getByLabel("What to do").first().fill("Read the harvest notes on the weather.");
  await look(page, "research-editing");
  await button("Start research").click();

  await page.getByText("There are no export figures.").first().waitFor();
  await page.getByText("(after 1)").first().waitFor();
  await look(page, "research-answer");
  await button("1").click();
  expect(await page.locator("dialog mark").textContent()).toBe("The spring harvest rose by 12.5%");
  await look(page, "research-passage");
  await page.keyboard.press("Escape");
  await button("2").click();
  await page.getByText("Unverified: the quote is not in this source.").waitFor();
  expect(errors).toEqual([]);
});
