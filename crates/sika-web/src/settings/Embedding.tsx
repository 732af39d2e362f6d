// The switch for the embedded model, and how far it is.

import { useEffect } from "preact/hooks";
import { api } from "../api/http";
import { bytes } from "../format";
import { counted, t } from "../language";
import { isAdmin } from "../shell/session";
import { Button } from "../ui/Button";
import { Alert, Loaded, useLoad } from "../ui/states";
import { Row, Section } from "./parts";

const URL = "/api/memory/embedding";
const POLL_MS = 1000;

interface Status {
  model: string | null;
  configured: boolean;
  download: [number, number] | null;
  waiting: number;
  problem: string | null;
}

/** What is under way, if anything. */
function progress({ download, waiting }: Status) {
  const [here, all] = download ?? [0, 0];
  if (here < all) return t(`Downloading: ${bytes(here)} of ${bytes(all)}`, `正在下载：${bytes(here)} / ${bytes(all)}`);
  return waiting > 0 ? t(`${counted(waiting, "passage")} left to index`, `还有 ${waiting} 段待索引`) : undefined;
}

export function Embedding() {
  const status = useLoad(() => api.get<Status>(URL));
  useEffect(() => {
    const timer = status.value && progress(status.value) ? setTimeout(status.reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [status.value]);
  const off = t(
    "Turning it on downloads a model of 213 MB, which runs here.",
    "开启后会下载 213 MB 的模型，在本机运行。",
  );
  return (
    <Section
      title={t("Search by meaning", "语义搜索")}
      about={t(
        "Finds facts and documents that use other words, or another language.",
        "即使用词或语言不同，也能找到相关的记忆和文档。",
      )}
    >
      <Loaded from={status}>
        {(now) => (
          <div class="wrapped">
            <ul class="card rows">
              <Row
                title={now.model ?? t("Off: search goes by keyword", "未开启，仅按关键词搜索")}
                about={now.model ? (progress(now) ?? t("Ready", "已就绪")) : off}
              >
                {isAdmin.value && !now.configured && (
                  <Button onClick={() => api.put(URL, { local: !now.model }).then(status.reload)}>
                    {now.model ? t("Turn off", "关闭") : t("Turn on", "开启")}
                  </Button>
                )}
              </Row>
            </ul>
            {now.problem && <Alert tone="warn">{now.problem}</Alert>}
          </div>
        )}
      </Loaded>
    </Section>
  );
}
