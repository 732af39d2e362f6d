// The customer service example: started, drawn as it runs, answered, and taken back.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { look } from "./look";
import { MODEL_URL, openBrowser, openGate, Server } from "./stage";

const server = new Server({
  models: [{ name: "scripted", use: "openai-compatible", model: "scripted", base_url: MODEL_URL }],
});
cpSync("../../examples/workflows", join(server.home, "workflows"), { recursive: true });
await server.start();
const { browser, page } = await openBrowser();
afterAll(() => Promise.all([browser.close(), server.remove()]));

const node = (name: string) => page.getByRole("button", { name: new RegExp(`^${name}`) });
const details = page.getByRole("region", { name: "The chosen node" });

test("a workflow is drawn as it runs", async () => {
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(server.link);
  await page.getByRole("button", { name: "Run a workflow" }).click();
  await page.getByText("customer-service").click();
  await page.getByLabel("message", { exact: true }).fill("Where is my parcel?");
  await page.getByRole("button", { name: "Run", exact: true }).click();

  await node("which_order Waiting").waitFor();
  await look(page, "workflow-question");
  await page.getByLabel("Your answer").fill("A1001");
  await page.getByRole("button", { name: "Answer" }).click();
  await node("reply Running").waitFor();
  await node("shipping Done").click();
  await details.getByText("in transit").first().waitFor();
  await look(page, "workflow-running");

  await openGate("parcel");
  await page.getByText("Waiting for the event “shipping”.").waitFor();
  await page.getByText("Your lamp has reached Hangzhou.").first().waitFor();
  await details.getByRole("button", { name: "Go back to here" }).click();
  await node("reply Not started").waitFor();
  await page.getByRole("button", { name: "Go on" }).click();
  await node("parcel_moves Waiting").waitFor();
  expect(errors).toEqual([]);
});
