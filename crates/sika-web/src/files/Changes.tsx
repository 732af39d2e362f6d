import { FileDiff } from "lucide";
import { useChat } from "../chat/conversation";
import { Lines, loadChanges } from "../chat/Deliveries";
import { t } from "../language";
import { RunPicker } from "../panel/RunPicker";
import { shortPath } from "../paths";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Empty, Loaded, useLoad } from "../ui/states";
import { iconOf } from "./kinds";

/** Diffs start folded if there are more files than this, or if they are longer. */
const OPEN_FILES = 8;
const OPEN_CHARS = 30_000;

export function Changes({ runs: given }: { runs?: string[] }) {
  const { conversation, show } = useChat();
  const runs = given ?? conversation.runs.value.slice(0, 1).map((run) => run.run_id);
  const changes = useLoad(() => loadChanges(conversation, runs, true), [runs.join(), conversation.activeId.value]);
  const names = {
    created: t("New", "新建"),
    modified: t("Changed", "修改"),
    deleted: t("Deleted", "删除"),
    symlink_created: t("Link", "链接"),
  };
  return (
    <>
      {runs[0] && (
        <div class="panel-tools">
          <RunPicker chosen={runs[0]} onChoose={(run) => show({ tab: "changes", runs: [run] })} />
        </div>
      )}
      <div class="panel-body">
        <Loaded from={changes}>
          {(all) =>
            all[0] ? (
              <div class="changes">
                {all.map((change, place) => {
                  const head = (
                    <>
                      <Icon of={iconOf(change.path)} class="soft" />
                      <strong class="clip">{shortPath(change.path)}</strong>
                      <span class="badge">{names[change.status]}</span>
                      <span class="grow" />
                      <Lines changes={[change]} />
                    </>
                  );
                  return (
                    <Fold
                      key={place}
                      class="card"
                      head={head}
                      open={all.length <= OPEN_FILES && change.diff.length < OPEN_CHARS}
                    >
                      {change.diff ? (
                        <Diff diff={change.diff} />
                      ) : (
                        <small>
                          {t(
                            "There are no lines to compare: it is empty, binary or too large.",
                            "没有可比较的内容：文件为空、是二进制或过大。",
                          )}
                        </small>
                      )}
                    </Fold>
                  );
                })}
              </div>
            ) : (
              <Empty
                icon={FileDiff}
                title={t("No files changed", "没有文件改动")}
                text={t("A run's changes are recorded when it ends.", "每次运行结束后会记录文件的改动。")}
              />
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Diff({ diff }: { diff: string }) {
  let [before, after] = [0, 0];
  const row = (line: string, place: number) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const sign = line.charAt(0);
    return (
      <div key={place} class={{ "+": "added", "-": "removed", " ": "" }[sign] ?? "hunk"}>
        <i>{" -".includes(sign) && before++}</i>
        <i>{" +".includes(sign) && after++}</i>
        <span>{hunk ? line : `${sign} ${line.slice(1)}`}</span>
      </div>
    );
  };
  // The first two lines name the file.
  return <div class="diff">{diff.split("\n").slice(2, -1).map(row)}</div>;
}
