import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";

export const path = signal(location.pathname);
addEventListener("popstate", () => {
  path.value = location.pathname;
});

export function go(to: string) {
  if (to !== path.peek()) history.pushState(null, "", to);
  path.value = to;
}

type LinkProps = { to: string; class?: string; current?: boolean; onGo?: () => void; children: ComponentChildren };

export function Link({ to, current, onGo, children, ...rest }: LinkProps) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
    onGo?.();
  };
  return (
    <a href={to} aria-current={current ? "page" : undefined} onClick={follow} {...rest}>
      {children}
    </a>
  );
}
