import "./panel.css";
import { Bot, X } from "lucide";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { ChatContext, useChat, useConversation, type View } from "../chat/conversation";
import { Transcript } from "../chat/Transcript";
import { Changes } from "../files/Changes";
import { FileTree } from "../files/FileTree";
import { Preview } from "../files/Preview";
import { t } from "../language";
import { Timeline } from "../timeline/Timeline";
import { Button, Segments } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Failure, lazy, Skeleton } from "../ui/states";
import { hasFlows } from "../workflow/flow";

const Flows = lazy(() => import("../workflow/Flows"));

export default function Panel({ view }: { view: View }) {
  const { show, conversation } = useChat();
  const bar = useRef<HTMLDivElement>(null);
  // The keyboard comes here with the panel, and goes back when it closes.
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    bar.current?.focus();
    return () => requestAnimationFrame(() => opener?.focus());
  }, []);
  const tabs: ["files" | "changes" | "timeline" | "workflow", string][] = [
    ["files", t("Files", "文件")],
    ["changes", t("Changes", "改动")],
    ["timeline", t("Timeline", "时间线")],
  ];
  if (hasFlows(conversation)) tabs.unshift(["workflow", t("Workflow", "工作流")]);
  return (
    <>
      <div ref={bar} class="bar" tabIndex={-1}>
        {view.tab === "subagent" ? (
          <h2 class="row grow">
            <Icon of={Bot} class="accent" />
            <span class="clip">{view.title}</span>
          </h2>
        ) : (
          <div class="grow">
            <Segments label={t("View", "视图")} value={view.tab} choices={tabs} onChange={(tab) => show({ tab })} />
          </div>
        )}
        <Button icon={X} label={t("Close the panel", "关闭面板")} onClick={() => show()} />
      </div>
      {view.tab === "files" && (view.path ? <Preview key={view.path} path={view.path} /> : <FileTree />)}
      {view.tab === "changes" && <Changes key={view.runs?.join()} runs={view.runs} />}
      {view.tab === "timeline" && <Timeline key={view.run} run={view.run} />}
      {view.tab === "workflow" && <Flows />}
      {view.tab === "subagent" && <Subagent key={view.thread} thread={view.thread} />}
    </>
  );
}

function Subagent({ thread }: { thread: string }) {
  const lead = useChat();
  const conversation = useConversation(thread);
  const chat = useMemo(() => ({ conversation, show: lead.show, isReadOnly: true }), [conversation]);
  // When its lead is resumed, it goes on in a new run.
  useEffect(() => void conversation.refresh(), [lead.conversation.activeId.value]);
  if (conversation.error.value)
    return <Failure error={conversation.error.value} retry={() => conversation.refresh()} />;
  return <ChatContext value={chat}>{conversation.isLoaded.value ? <Transcript /> : <Skeleton />}</ChatContext>;
}
