// What a turn did to the files.

import { Download, FileDiff } from "lucide";
import { api, fileUrl } from "../api/http";
import type { Change } from "../api/types";
import { iconOf } from "../files/kinds";
import { bytes } from "../format";
import { counted, t } from "../language";
import { baseName, USER_DATA } from "../paths";
import { Icon } from "../ui/Icon";
import { useLoad } from "../ui/states";
import { type Conversation, useChat } from "./conversation";
import type { Message } from "./messages";

const MAX_CARDS = 12;

export async function loadChanges({ url }: Conversation, runs: string[], withDiff: boolean): Promise<Change[]> {
  const ofRun = (run: string) =>
    api.get<{ files: Change[] }>(`${url}/runs/${run}/workspace-changes?include_diff=${withDiff}`);
  return (await Promise.all(runs.map(ofRun))).flatMap(({ files }) => files);
}

export function Lines({ changes }: { changes: Change[] }) {
  const sum = (field: "additions" | "deletions") => changes.reduce((sum, change) => sum + change[field], 0);
  return (
    <span class="lines">
      {sum("additions") > 0 && <span class="good">+{sum("additions")}</span>}
      {sum("deletions") > 0 && <span class="bad">−{sum("deletions")}</span>}
    </span>
  );
}

function presented(turn: Message[]): string[] {
  const succeeded = new Set(turn.filter(({ failed }) => !failed).map(({ callId }) => callId));
  const calls = turn
    .flatMap(({ calls }) => calls)
    .filter(({ id, name }) => name === "present_files" && succeeded.has(id));
  const absolute = (path: string) => (path.startsWith("/") ? path : `${USER_DATA}workspace/${path}`);
  return calls.flatMap(({ args }) => args.filepaths).map((path) => absolute(String(path)));
}

export function Deliveries({ turn, runs }: { turn: Message[]; runs: string[] }) {
  const { conversation, show } = useChat();
  // A fork has its parent's messages, but not its runs.
  const own = runs.filter((run) => conversation.runs.value.some(({ run_id }) => run_id === run));
  const changes = useLoad(() => loadChanges(conversation, own, false), [own.join()]).value ?? [];
  const sizes = new Map(changes.map(({ path, size_after }) => [path, size_after]));
  const outputs = [...sizes.keys()].filter((path) => path.startsWith(`${USER_DATA}outputs/`));
  const paths = [...new Set([...presented(turn), ...outputs])].filter((path) => sizes.get(path) !== null);
  return (
    <>
      <div class="cards files">
        {paths.slice(0, MAX_CARDS).map((path) => (
          <FileCard key={path} path={path} size={sizes.get(path)} />
        ))}
      </div>
      {sizes.size > 0 && (
        <button type="button" class="fold-head changed" onClick={() => show({ tab: "changes", runs: own })}>
          <Icon of={FileDiff} />
          {t(`${counted(sizes.size, "file")} changed`, `${sizes.size} 个文件有改动`)}
          <Lines changes={changes} />
        </button>
      )}
    </>
  );
}

function FileCard({ path, size }: { path: string; size?: number | null }) {
  const { conversation, show } = useChat();
  const name = baseName(path);
  const facts = [/\.(\w+)$/.exec(name)?.[1]?.toUpperCase(), size && bytes(size)];
  return (
    <div class="card file-card">
      <button type="button" class="entry grow" onClick={() => show({ tab: "files", path })}>
        <span class="tile">
          <Icon of={iconOf(path)} />
        </span>
        <span class="grow">
          <strong class="clip">{name}</strong>
          <small>{facts.filter(Boolean).join(" · ")}</small>
        </span>
      </button>
      <DownloadLink thread={conversation.thread} path={path} />
    </div>
  );
}

export function DownloadLink({ thread, path }: { thread: string; path: string }) {
  const label = t(`Download ${baseName(path)}`, `下载 ${baseName(path)}`);
  return (
    <a
      class="button quiet square"
      href={`${fileUrl(thread, path)}?download=true`}
      download
      aria-label={label}
      title={label}
    >
      <Icon of={Download} />
    </a>
  );
}
