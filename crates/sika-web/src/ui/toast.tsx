import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck } from "lucide";
import { useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../api/http";
import { Icon } from "./Icon";

const shown = signal<{ text: string; isError: boolean }[]>([]);

export function toast(text: string, isError = false) {
  const added = { text, isError };
  shown.value = [...shown.value.filter((other) => other.text !== text).slice(-2), added];
  const remove = () => {
    shown.value = shown.value.filter((other) => other !== added);
  };
  setTimeout(remove, isError ? 8000 : 3500);
}

export const report = (error: unknown) => toast(messageOf(error), true);

export function Toasts() {
  const element = useRef<HTMLDivElement>(null);
  // Being shown anew puts them over a dialog.
  useLayoutEffect(() => {
    for (const isShown of [false, true]) element.current?.togglePopover(isShown);
  }, [shown.value]);
  return (
    <div ref={element} class="toasts" role="status" popover="manual">
      {shown.value.map(({ text, isError }) => (
        <p key={text} class="toast">
          <Icon of={isError ? CircleAlert : CircleCheck} class={isError ? "bad" : "good"} />
          {text}
        </p>
      ))}
    </div>
  );
}
