import { Check, Copy } from "lucide";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { t } from "../language";
import { Icon, type IconNode, Spinner } from "./Icon";
import { report } from "./toast";

interface Props {
  kind?: "plain" | "primary" | "quiet" | "danger";
  class?: string;
  icon?: IconNode;
  /** The name of a button that shows only its icon. */
  label?: string;
  pressed?: boolean;
  disabled?: boolean;
  busy?: boolean;
  submits?: boolean;
  /** While its promise is open the button is busy, and a failure is shown as a toast. */
  onClick?: () => unknown;
  children?: ComponentChildren;
}

export function Button({ icon, label, onClick, children, ...props }: Props) {
  const [isWorking, setWorking] = useState(false);
  const isBusy = isWorking || props.busy;
  const click = (event: Event) => {
    if (isBusy) return event.preventDefault();
    const work = onClick?.();
    if (!(work instanceof Promise)) return;
    setWorking(true);
    work.catch(report).finally(() => setWorking(false));
  };
  return (
    <button
      type={props.submits ? "submit" : "button"}
      class={`button ${props.kind ?? (children ? "plain" : "quiet")} ${children ? "" : "square"} ${props.class ?? ""}`}
      aria-label={label}
      title={label}
      aria-pressed={props.pressed}
      aria-busy={isBusy}
      disabled={props.disabled}
      onClick={click}
    >
      {isBusy ? <Spinner /> : icon && <Icon of={icon} />}
      {children}
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => {
    // `navigator.clipboard` is missing from pages that are served without TLS.
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    setCopied(document.execCommand("copy"));
    document.removeEventListener("copy", fill);
    setTimeout(() => setCopied(false), 1500);
  };
  const label = isCopied ? t("Copied", "已复制") : t("Copy", "复制");
  return <Button icon={isCopied ? Check : Copy} label={label} onClick={copy} />;
}

/** One of a few choices, side by side. */
export function Segments<T extends string>(props: {
  label: string;
  value: T;
  choices: [T, string, IconNode?][];
  onChange: (value: T) => void;
}) {
  return (
    <fieldset class="segments" aria-label={props.label}>
      {props.choices.map(([value, name, icon]) => (
        <Button
          key={value}
          kind="quiet"
          icon={icon}
          pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {name}
        </Button>
      ))}
    </fieldset>
  );
}
