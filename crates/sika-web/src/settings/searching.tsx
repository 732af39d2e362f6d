// What the screens of memory and of the knowledge base share.

import "./searching.css";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { t } from "../language";
import { Button } from "../ui/Button";

const TYPING_MS = 250;
const PAGE = 50;

export function SearchBox(props: { label: string; onSearch: (query: string) => void; children?: ComponentChildren }) {
  const timer = useRef(0);
  const type = (query: string) => {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => props.onSearch(query.trim()), TYPING_MS);
  };
  return (
    <div class="field search-box">
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        onInput={(event) => type(event.currentTarget.value)}
      />
      {props.children}
    </div>
  );
}

/** The start of a long list, and the button that shows more of it. */
export function usePaged<T>(all: T[]): [T[], ComponentChildren] {
  const [limit, setLimit] = useState(PAGE);
  const more = all.length > limit && (
    <Button kind="quiet" onClick={() => setLimit(limit + PAGE)}>
      {t(`Show more (${all.length - limit})`, `显示更多（${all.length - limit}）`)}
    </Button>
  );
  return [all.slice(0, limit), more];
}

/** Opens the browser's file picker. If it is dismissed, there are no files. */
export function chooseFiles(options: Partial<Pick<HTMLInputElement, "accept" | "multiple" | "webkitdirectory">>) {
  return new Promise<File[]>((resolve) => {
    const done = () => resolve([...(input.files ?? [])]);
    const input = document.createElement("input");
    Object.assign(input, { type: "file", onchange: done, oncancel: done, ...options }).click();
  });
}
