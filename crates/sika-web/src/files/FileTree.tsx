import { Folder, FolderOpen } from "lucide";
import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { FileRecord } from "../api/types";
import { useChat } from "../chat/conversation";
import { bytes } from "../format";
import { t } from "../language";
import { USER_DATA } from "../paths";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Empty, Loaded, useLoad } from "../ui/states";
import { iconOf } from "./kinds";
import { useFilesVersion } from "./version";

const ROWS = 200;

export function FileTree() {
  const { conversation } = useChat();
  const listing = useLoad(() => api.get<{ files: FileRecord[] }>(`${conversation.url}/files`), [useFilesVersion()]);
  return (
    <div class="panel-body">
      <Loaded from={listing}>
        {({ files }) =>
          files[0] ? (
            <div class="tree">
              <Level folder={USER_DATA} files={files} />
            </div>
          ) : (
            <Empty
              icon={FolderOpen}
              title={t("No files yet", "还没有文件")}
              text={t(
                "What you attach and what the agent writes will be here.",
                "你上传的文件和智能体生成的文件都会显示在这里。",
              )}
            />
          )
        }
      </Loaded>
    </div>
  );
}

function Level({ folder, files }: { folder: string; files: FileRecord[] }) {
  const { show } = useChat();
  const [limit, setLimit] = useState(ROWS);
  // A folder's name ends in a slash.
  const groups = Map.groupBy(files, ({ path }) => /^[^/]*\/?/.exec(path.slice(folder.length))?.[0] ?? "");
  const rank = (name: string) => Number(!name.endsWith("/"));
  const entries = [...groups].sort(([a], [b]) => rank(a) - rank(b) || a.localeCompare(b, undefined, { numeric: true }));
  return (
    <>
      {entries.slice(0, limit).map(([name, inside]) => {
        const path = folder + name;
        if (!name.endsWith("/")) {
          return (
            <button key={name} type="button" class="fold-head" onClick={() => show({ tab: "files", path })}>
              <Icon of={iconOf(name)} />
              <span class="grow clip">{name}</span>
              <small>{bytes(inside[0]?.size ?? 0)}</small>
            </button>
          );
        }
        const head = (
          <>
            <Icon of={Folder} />
            <strong class="clip">{name.slice(0, -1)}</strong>
          </>
        );
        return (
          <Fold key={name} head={head} open={folder === USER_DATA}>
            <Level folder={path} files={inside} />
          </Fold>
        );
      })}
      {entries.length > limit && (
        <Button kind="quiet" onClick={() => setLimit(limit + ROWS)}>
          {t("Show more", "显示更多")}
        </Button>
      )}
    </>
  );
}
