// The figures of `cargo xtask bench ui`.

import { writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { createLongThread } from "./long";
import { MODEL_URL, OUTPUT, openBrowser, Server } from "./stage";

const TURNS = 500;
const ROUNDS = 7;
const LAST = `Answer ${TURNS}.`;

const model = {
  name: "scripted",
  use: "langchain_openai:ChatOpenAI",
  model: "scripted",
  base_url: MODEL_URL,
  api_key: "scripted",
};
const server = new Server({ models: [{ ...model, context_window: 1_000_000 }] });
await server.start();
const { browser, page } = await openBrowser();
afterAll(() => Promise.all([browser.close(), server.remove()]));

/** Runs in the page. Sets `window.painted` to the time of the first frame after the one that has this text. */
function awaitPaint(text: string) {
  const painted = new Promise((resolve) => {
    const check = () => {
      if (document.querySelector(".turn.last")?.textContent.includes(text))
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
      else requestAnimationFrame(check);
    };
    check();
  });
  Object.assign(window, { painted });
}

const painted = () => page.evaluate<number>("window.painted");

async function timeOpening(): Promise<number> {
  await page.getByRole("link", { name: "New chat" }).click();
  await page.evaluate(awaitPaint, LAST);
  const clicked = await page.getByRole("link", { name: "Long" }).evaluate((link: HTMLElement) => {
    const now = performance.now();
    link.click();
    return now;
  });
  return (await painted()) - clicked;
}

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  dur?: number;
  tdur?: number;
  args?: { name?: string };
}

/** Every task of the page's main thread while an answer of some 3,000 words arrives. */
async function tasksWhileStreaming(): Promise<TraceEvent[]> {
  await page.locator("#composer").fill("Stream a long answer");
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
  await page.evaluate(async () => {
    const seen = (selector: string) => document.querySelector(selector) !== null;
    document.querySelector<HTMLElement>(".composer .primary")?.click();
    for (const isWorking of [true, false])
      while (seen(".stop") !== isWorking) await new Promise((on) => setTimeout(on, 100));
  });
  const events: TraceEvent[] = JSON.parse((await browser.stopTracing()).toString()).traceEvents;
  expect(await page.locator(".turn.last table").count()).toBe(80);
  const main = events.filter(({ args }) => args?.name === "CrRendererMain");
  return events.filter(
    ({ name, pid, tid }) => name === "RunTask" && main.some((one) => one.pid === pid && one.tid === tid),
  );
}

test("a thread of 2,000 messages", async () => {
  await page.goto(server.link);
  await page.addInitScript(awaitPaint, LAST);
  await page.goto(`${server.origin}/chat/${await createLongThread(page, TURNS)}`, { waitUntil: "networkidle" });
  const script_bytes = await page.evaluate(() => {
    const loaded = performance.getEntriesByType("resource") as PerformanceResourceTiming[];
    return loaded.filter(({ name }) => name.endsWith(".js")).reduce((sum, script) => sum + script.encodedBodySize, 0);
  });
  const [load_ms, open_ms] = [[] as number[], [] as number[]];
  for (let round = 0; round < ROUNDS; round++) {
    await page.reload();
    load_ms.push(await painted());
    open_ms.push(await timeOpening());
  }
  const tasks = await tasksWhileStreaming();
  expect(tasks.length).toBeGreaterThan(100);
  const longest = (clock: "dur" | "tdur") => tasks.reduce((most, task) => Math.max(most, task[clock] ?? 0), 0) / 1000;
  const figures = {
    script_bytes,
    load_ms,
    open_ms,
    longest_task_ms: longest("dur"),
    longest_task_cpu_ms: longest("tdur"),
  };
  writeFileSync(`${OUTPUT}/figures.json`, JSON.stringify(figures));
});
