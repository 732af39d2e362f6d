import hljs from "highlight.js/lib/common";

/** Longer code stays plain, since colouring it would stall the page. */
const MAX_CHARS = 60_000;

export function highlight(code: string, language: string): string | undefined {
  if (code.length > MAX_CHARS || !hljs.getLanguage(language)) return undefined;
  return hljs.highlight(code, { language, ignoreIllegals: true }).value;
}
