import { stored } from "./stored";

export const language = stored<"en" | "zh-CN">("language", navigator.language.startsWith("zh") ? "zh-CN" : "en");
language.subscribe((tag) => {
  document.documentElement.lang = tag;
});

/** Text in the chosen language. A component that calls it is drawn again when the choice changes. */
export function t(english: string, chinese: string): string {
  return language.value === "en" ? english : chinese;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
