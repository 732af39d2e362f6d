// One modal dialog at a time, opened from anywhere.

import { signal } from "@preact/signals";
import { X } from "lucide";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../language";
import { Button } from "./Button";
import { Form, type FormProps } from "./Form";

const shown = signal<{ title: string; body: ComponentChildren; isWide: boolean } | null>(null);

export function showDialog(title: string, body: ComponentChildren, isWide = false) {
  shown.value = { title, body, isWide };
}

export function closeDialog() {
  shown.value = null;
}

/** A dialog with a form. It closes once `onSubmit` has succeeded, unless that opened another. */
export function ask(title: string, { onSubmit, ...form }: FormProps, fields: ComponentChildren) {
  const submit: FormProps["onSubmit"] = async (...given) => {
    const own = shown.value;
    await onSubmit(...given);
    if (shown.value === own) closeDialog();
  };
  showDialog(
    title,
    <Form {...form} onSubmit={submit} onCancel={closeDialog}>
      {fields}
    </Form>,
  );
}

export function confirmDeletion(title: string, consequence: string, onSubmit: () => unknown) {
  ask(title, { action: t("Delete", "删除"), danger: true, onSubmit }, <p class="soft">{consequence}</p>);
}

export function Dialog() {
  const [element, dialog] = [useRef<HTMLDialogElement>(null), shown.value];
  useLayoutEffect(() => (dialog ? element.current?.showModal() : element.current?.close()), [dialog]);
  return (
    <dialog
      ref={element}
      class={dialog?.isWide ? "wide" : ""}
      aria-label={dialog?.title}
      onClose={(event) => event.currentTarget.open || closeDialog()}
    >
      {dialog && (
        <>
          <h2>{dialog.title}</h2>
          <div class="dialog-body">{dialog.body}</div>
          <Button class="dialog-close" icon={X} label={t("Close", "关闭")} onClick={closeDialog} />
        </>
      )}
    </dialog>
  );
}
