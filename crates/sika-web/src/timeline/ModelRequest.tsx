import { api, threadUrl } from "../api/http";
import { bytes } from "../format";
import { t } from "../language";
import { Code } from "../markdown/blocks";
import { CopyButton } from "../ui/Button";
import { Alert, Loaded, useLoad } from "../ui/states";

interface Sent {
  model: string;
  url: string | null;
  body: object;
  exact: boolean;
}

export function ModelRequest({ thread, seq }: { thread: string; seq: number }) {
  const request = useLoad(() => api.get<Sent>(`${threadUrl(thread)}/requests/${seq}`));
  return (
    <Loaded from={request}>
      {({ model, url, body, exact }) => {
        const json = JSON.stringify(body, null, 2);
        return (
          <div class="form">
            {!exact && (
              <Alert tone="warn">
                {t(
                  "The config or the agent has changed since, so this is rebuilt with today's settings.",
                  "配置或智能体在此之后有改动，以下内容按当前设置重建。",
                )}
              </Alert>
            )}
            <figure class="code-block request-body">
              <figcaption>
                <span class="grow clip">
                  {[model, url && `POST ${url}`, bytes(new Blob([JSON.stringify(body)]).size)]
                    .filter(Boolean)
                    .join(" · ")}
                </span>
                <CopyButton text={json} />
              </figcaption>
              <Code code={json} language="json" />
            </figure>
          </div>
        );
      }}
    </Loaded>
  );
}
