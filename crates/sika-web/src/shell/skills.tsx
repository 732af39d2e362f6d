// Skills as the server describes them, and making one of a chat.

import { api, threadUrl } from "../api/http";
import { t } from "../language";
import { go } from "../router";
import { ask } from "../ui/dialog";
import { Field } from "../ui/Form";
import { toast } from "../ui/toast";

export interface Problem {
  file: string;
  message: string;
}

export interface Described {
  name: string;
  description: string;
  version: string | null;
  allowed_tools: string[] | null;
  required_secrets: { name: string }[];
  depends_on: string[];
  tool: { name: string; dependencies: string[]; network: string[]; read_only: Record<string, string> } | null;
  warnings: Problem[];
}

export interface Skill extends Described {
  category: "public" | "integrations" | "legacy" | "custom";
  enabled: boolean;
  editable: boolean;
  source: string | null;
  commit: string | null;
}

export const listSkills = () => api.get<{ skills: Skill[]; problems: Problem[] }>("/api/skills");

export function saveAsSkill(thread: string) {
  const onSubmit = async (text: (name: string) => string) => {
    const saved = await api.post<{ skill_name: string }>(`${threadUrl(thread)}/skill`, { name: text("name") || null });
    toast(t(`Saved. Call it with /${saved.skill_name}`, `已保存，输入 /${saved.skill_name} 即可使用`));
    go("/settings/skills");
  };
  ask(
    t("Save as a skill", "保存为技能"),
    { action: t("Save", "保存"), onSubmit },
    <>
      <p class="soft">
        {t(
          "The model writes down how this job was done, with your corrections, so that it can be done again on new input.",
          "模型会记下这项工作的做法和你的修改意见，以便用于新的材料。",
        )}
      </p>
      <Field name="name" label={t("Name", "名称")} hint={t("Optional", "可不填")} maxLength={64} />
    </>,
  );
}
