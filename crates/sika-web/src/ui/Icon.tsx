import { type IconNode, LoaderCircle } from "lucide";
import { h } from "preact";

export type { IconNode };

export function Icon({ of, class: extra = "" }: { of: IconNode; class?: string }) {
  return (
    <svg class={`icon ${extra}`} viewBox="0 0 24 24" aria-hidden="true">
      {of.map(([tag, attributes]) => h(tag, { ...attributes }))}
    </svg>
  );
}

export const Spinner = () => <Icon of={LoaderCircle} class="spin" />;
