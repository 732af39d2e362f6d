import { ChevronRight } from "lucide";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  class?: string;
  head: ComponentChildren;
  /** Holds until the user has opened or closed it. */
  open?: boolean;
  children: ComponentChildren;
}

/** Its content is drawn only while it is open. */
export function Fold({ head, open = false, children, class: extra = "" }: Props) {
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <div class={`fold ${extra}`}>
      <button type="button" class="fold-head" aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
        {head}
        <Icon of={ChevronRight} class="chevron" />
      </button>
      {isOpen && <div class="fold-body">{children}</div>}
    </div>
  );
}
