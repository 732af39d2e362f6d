import { useComputed } from "@preact/signals";
import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide";
import type { Todo } from "../api/types";
import { t } from "../language";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { useChat } from "./conversation";
import { todosOf } from "./messages";

/** The agent's todo list, for as long as something on it is open. */
export function Plan() {
  const { conversation } = useChat();
  const call = useComputed(() =>
    conversation.messages.value.flatMap(({ calls }) => calls).findLast(({ name }) => name === "write_todos"),
  );
  const todos = call.value ? todosOf(call.value) : [];
  const open = todos.filter(({ status }) => status !== "completed");
  const next = open.find(({ status }) => status === "in_progress") ?? open[0];
  if (!next) return null;
  const head = (
    <>
      <Icon of={ListChecks} class="accent" />
      <strong>{t("Plan", "计划")}</strong>
      <span class="grow clip soft">{next.content}</span>
      <progress max={todos.length} value={todos.length - open.length} aria-hidden="true" />
      <span class="soft">{`${todos.length - open.length}/${todos.length}`}</span>
    </>
  );
  return (
    <Fold class="plan" head={head}>
      <Todos todos={todos} />
    </Fold>
  );
}

export function Todos({ todos }: { todos: Todo[] }) {
  const names = {
    pending: t("To do", "待办"),
    in_progress: t("In progress", "进行中"),
    completed: t("Done", "已完成"),
  };
  return (
    <ul class="todos">
      {todos.map(({ content, status }, place) => (
        <li key={place} data-status={status}>
          <Icon of={status === "completed" ? CircleCheck : status === "in_progress" ? CircleDot : Circle} />
          <span class="unseen">{names[status]}</span>
          {content}
        </li>
      ))}
    </ul>
  );
}
