import { USER_DATA } from "../paths";

export type Target = { file: string } | { url: string } | undefined;

/**
 * Where a link in untrusted text leads: to one of the chat's files, to the web, or nowhere.
 * `folder` is what a relative link starts from.
 */
export function targetOf(href: string, folder: string): Target {
  try {
    const base = `file://${folder.split("/").map(encodeURIComponent).join("/")}/`;
    const url = new URL(href.replace(/^sandbox:/, ""), base);
    if (["http:", "https:", "mailto:"].includes(url.protocol)) return { url: url.href };
    const file = decodeURIComponent(url.pathname);
    const isFile = url.protocol === "file:" && !url.host && !file.endsWith("/") && !file.split("/").includes("..");
    return isFile && file.startsWith(USER_DATA) ? { file } : undefined;
  } catch {
    return undefined;
  }
}
