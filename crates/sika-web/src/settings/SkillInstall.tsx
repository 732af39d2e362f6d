// Installing takes two steps: the server says what a source holds and asks for, and then the person agrees.

import { api } from "../api/http";
import { t } from "../language";
import { isAdmin } from "../shell/session";
import type { Described, Problem } from "../shell/skills";
import { ask } from "../ui/dialog";
import { Field } from "../ui/Form";
import { Alert } from "../ui/states";

interface Preview {
  skills: (Described & { files: string[]; replaces: string | null })[];
  problems: Problem[];
  commit: string | null;
}

const MAX_FILES_SHOWN = 12;

export function Problems({ of, heading }: { of: Problem[]; heading?: string }) {
  const lines = of.map(({ file, message }) => `${file}: ${message}`);
  return lines[0] ? <Alert tone="warn">{[heading ?? [], lines].flat().join("\n")}</Alert> : null;
}

export function Needs({ of, files = [], origin }: { of: Described; files?: string[]; origin?: string | null }) {
  const { tool, allowed_tools: allowed } = of;
  const more = files.length - MAX_FILES_SHOWN;
  const facts: [string, (string | null | undefined | false)[]][] = [
    [t("Version", "版本"), [of.version]],
    [t("Source", "来源"), [origin]],
    [t("Files", "文件"), [...files.slice(0, MAX_FILES_SHOWN), more > 0 && t(`${more} more`, `另有 ${more} 个`)]],
    [t("Runs as the tool", "作为工具运行"), [tool?.name]],
    [t("Packages", "依赖包"), tool?.dependencies ?? []],
    [t("Loads the skills", "依赖技能"), of.depends_on],
    [t("Limits tools to", "仅允许工具"), allowed?.length === 0 ? [t("none", "无")] : (allowed ?? [])],
    [t("Asks for secrets", "需要密钥"), of.required_secrets.map(({ name }) => name)],
    [t("Asks to reach", "需要访问主机"), tool?.network ?? []],
    [t("Asks to read", "需要读取服务器目录"), Object.values(tool?.read_only ?? {})],
  ];
  const stated = facts.filter(([, values]) => values.some(Boolean));
  return (
    <>
      <p class="soft">{of.description}</p>
      {stated[0] && (
        <dl class="needs">
          {stated.map(([label, values]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{values.filter(Boolean).join(", ")}</dd>
            </div>
          ))}
        </dl>
      )}
      <Problems of={of.warnings} />
    </>
  );
}

function review({ skills, problems, commit }: Preview, install: (terms: object) => Promise<unknown>) {
  const replace = skills.some(({ replaces }) => replaces === "custom");
  const asksForMore = skills.some(({ tool }) => tool && tool.network.length + Object.keys(tool.read_only).length > 0);
  const grant = asksForMore && isAdmin.value;
  const action = replace ? t("Replace", "替换") : t("Install", "安装");
  ask(
    t("Install this?", "确认安装？"),
    { action, onSubmit: () => install({ replace, grant }) },
    <>
      {skills.map((skill) => (
        <div key={skill.name} class="candidate">
          <div class="row">
            <strong>{skill.name}</strong>
            {skill.replaces && <span class="badge">{t("Takes the place of another", "将取代同名技能")}</span>}
          </div>
          <Needs of={skill} files={skill.files} origin={commit?.slice(0, 12)} />
        </div>
      ))}
      <Problems of={problems} heading={t("These will be left out:", "以下技能不会安装：")} />
      <Alert tone={asksForMore ? "warn" : "calm"}>
        {asksForMore && !grant
          ? t(
              "Its tool will not run until an admin allows what it asks for.",
              "管理员批准其所需权限后，该工具才能运行。",
            )
          : t(
              "It gets what it asks for and can direct the agent. Install only what you trust.",
              "技能将获得上述权限并可指挥智能体，请只安装可信的技能。",
            )}
      </Alert>
    </>,
  );
}

export async function reviewSource(order: { source: string; name?: string }, onDone: () => void) {
  const send = (terms: object) => api.post<Preview>("/api/skills/install", { ...order, ...terms });
  const preview = await send({ preview: true });
  review(preview, (terms) => send({ ...terms, commit: preview.commit }).then(onDone));
}

export function addFromSource(onDone: () => void) {
  ask(
    t("Add from git", "从 Git 添加"),
    { action: t("Next", "下一步"), onSubmit: (text) => reviewSource({ source: text("source") }, onDone) },
    <Field
      name="source"
      label={t("Address", "地址")}
      hint={t("A folder's page on GitHub, or URL#ref:path", "GitHub 上的目录页面，或 URL#分支:路径")}
      required
    />,
  );
}

export function addFromFile(onDone: () => void) {
  const onSubmit = async (_: unknown, data: FormData) => {
    const file = data.get("file") as File;
    const send = (terms: object) => api.post<Preview>(`/api/skills/upload?${new URLSearchParams({ ...terms })}`, file);
    review(await send({ preview: true }), (terms) => send(terms).then(onDone));
  };
  ask(
    t("Upload a skill", "上传技能"),
    { action: t("Next", "下一步"), onSubmit },
    <div class="field">
      <label for="skill-file">{t("A .skill or .zip file", ".skill 或 .zip 文件")}</label>
      <input id="skill-file" type="file" name="file" accept=".skill,.zip" required />
    </div>,
  );
}
