import { api } from "../api/http";
import { moment } from "../format";
import { t } from "../language";
import { Button } from "../ui/Button";
import { closeDialog } from "../ui/dialog";
import { Loaded, useLoad } from "../ui/states";
import { goBack } from "./actions";
import type { Conversation } from "./conversation";

interface Branch {
  checkpoint_id: string;
  current: boolean;
  last_request: string | null;
  created_at: string | null;
}

export function Branches({ conversation }: { conversation: Conversation }) {
  const branches = useLoad(() => api.get<Branch[]>(`${conversation.url}/branches`));
  return (
    <div class="form">
      <p class="soft">
        {t(
          "Editing or regenerating keeps the version before, with its files.",
          "编辑或重新生成后，之前的版本及其文件都会保留。",
        )}
      </p>
      <Loaded from={branches}>
        {(all) => (
          <ul class="card rows">
            {all.map((branch) => (
              <li key={branch.checkpoint_id}>
                <div class="grow">
                  <div class="clip">{branch.last_request ?? t("Empty", "空对话")}</div>
                  <small>{branch.created_at && moment(branch.created_at)}</small>
                </div>
                {branch.current ? (
                  <span class="badge good">{t("Current", "当前")}</span>
                ) : (
                  <Button onClick={() => goBack(conversation, branch.checkpoint_id).then(closeDialog)}>
                    {t("Restore", "恢复")}
                  </Button>
                )}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </div>
  );
}
