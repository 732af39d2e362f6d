import { useComputed } from "@preact/signals";
import { useChat } from "../chat/conversation";

/** Changes whenever the agent may have changed the files. */
export function useFilesVersion(): string {
  const { messages, activeId } = useChat().conversation;
  return useComputed(() => `${messages.value.findLast(({ role }) => role === "tool")?.id} ${activeId.value}`).value;
}
