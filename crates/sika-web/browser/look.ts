import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { DESKTOP, OUTPUT } from "./stage";

/** The last is the one that the tests go on in. */
const LOOKS = [
  { name: "phone", size: { width: 390, height: 844 }, theme: "light", language: "zh-CN" },
  { name: "dark", size: DESKTOP, theme: "dark", language: "zh-CN" },
  { name: "light", size: DESKTOP, theme: "light", language: "en" },
];

/** Saves screenshots of the screen in each look, and fails on a serious finding of axe or on sideways scrolling. */
export async function look(page: Page, screen: string) {
  if (await page.evaluate(() => !("axe" in window))) await page.evaluate(axe.source);
  for (const { name, size, theme, language } of LOOKS) {
    await page.setViewportSize(size);
    await page.evaluate(
      async (choices) => {
        for (const [key, value] of Object.entries(choices)) localStorage.setItem(`sika.${key}`, value);
        dispatchEvent(new Event("storage"));
        await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
      },
      { theme, language },
    );
    await page.screenshot({ path: `${OUTPUT}/${screen}-${name}.png`, caret: "initial" });
    const problems = await page.evaluate(async () => {
      const options = { iframes: false, preload: false, resultTypes: ["violations" as const] };
      const { violations } = await (window as unknown as { axe: typeof axe }).axe.run(options);
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const frames = [...document.querySelectorAll("body, .scroller, .settings, .setup, .welcome, .dialog-body")];
      return [
        ...serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
        ...frames
          .filter((frame) => frame.scrollWidth > frame.clientWidth)
          .map((frame) => `too wide: ${frame.className}`),
      ];
    });
    expect.soft(problems, `${screen}, ${name}`).toEqual([]);
  }
}
