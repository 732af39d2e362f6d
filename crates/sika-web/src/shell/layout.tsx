import { computed, signal } from "@preact/signals";
import { PanelLeft } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { t } from "../language";
import { go } from "../router";
import { stored } from "../stored";
import { Button } from "../ui/Button";
import logo from "./logo.svg";

const sidebar = stored<"shown" | "hidden">("sidebar", "shown");
const narrow = matchMedia("(width < 760px)");
export const isPhone = signal(narrow.matches);
/** On a phone the sidebar slides over the page. */
export const drawer = signal(false);
export const isSidebarShown = computed(() => (isPhone.value ? drawer.value : sidebar.value === "shown"));

narrow.addEventListener("change", () => {
  [isPhone.value, drawer.value] = [narrow.matches, false];
});

export function showSidebar(isShown: boolean) {
  if (isPhone.value) drawer.value = isShown;
  else sidebar.value = isShown ? "shown" : "hidden";
}

export function closeDrawer() {
  drawer.value = false;
}

export function useShortcuts() {
  useEffect(() => {
    const press = (event: KeyboardEvent) => {
      if (event.key === "Escape") closeDrawer();
      if (!event.metaKey && !event.ctrlKey) return;
      if (event.code === "KeyO" && event.shiftKey) go("/");
      else if (event.code === "KeyB" && !event.shiftKey) showSidebar(!isSidebarShown.value);
      else if (event.code === "KeyK" && !event.shiftKey) {
        showSidebar(true);
        requestAnimationFrame(() => document.getElementById("search")?.focus());
      } else return;
      event.preventDefault();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}

export const Logo = ({ size }: { size: number }) => <img src={logo} alt="" width={size} height={size} />;

/** The top of a screen. It also names the browser's tab. */
export function TopBar({ title, children }: { title?: string; children?: ComponentChildren }) {
  useEffect(() => {
    document.title = title ? `${title} · Sika` : "Sika";
  }, [title]);
  return (
    <header class="bar">
      {(isPhone.value || !isSidebarShown.value) && (
        <Button icon={PanelLeft} label={t("Show the sidebar", "显示侧栏")} onClick={() => showSidebar(true)} />
      )}
      {title && <h1 class="grow clip">{title}</h1>}
      {children}
    </header>
  );
}
