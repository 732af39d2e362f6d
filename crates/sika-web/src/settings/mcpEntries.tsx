// An admin edits MCP servers as the JSON that their makers publish.

import { api } from "../api/http";
import { t } from "../language";
import { ask } from "../ui/dialog";
import { Field } from "../ui/Form";

export const CONFIG = "/api/mcp/config";
const EXAMPLE = { mcpServers: { browser: { command: "npx", args: ["-y", "@playwright/mcp"] } } };

type Entries = Record<string, unknown>;

const stored = async () => (await api.get<{ mcp_servers: Entries }>(CONFIG)).mcp_servers;
const save = (entries: Entries) => api.put(CONFIG, { mcp_servers: entries });

/** Takes a whole file, or only its servers, with or without the outer braces. */
function entriesIn(text: string): Entries {
  const file = JSON.parse(text.trim().startsWith('"') ? `{${text.trim().replace(/,$/, "")}}` : text);
  const entries = file?.mcpServers ?? file?.servers ?? file ?? {};
  const all = Object.values(entries);
  if (all.length > 0 && all.every((entry) => typeof entry === "object")) return entries;
  throw new Error(t('Each server needs a name: {"name": {"url": …}}', '每个服务都需要名称：{"名称": {"url": …}}'));
}

function askForJson(title: string, initial: string, hint: string, onSubmit: (text: string) => unknown) {
  const placeholder = JSON.stringify(EXAMPLE, null, 2);
  ask(
    title,
    { action: t("Save", "保存"), onSubmit: (text) => onSubmit(text("json")) },
    <div class="json-field">
      <Field name="json" label="JSON" rows={12} initial={initial} placeholder={placeholder} hint={hint} required />
    </div>,
  );
}

export function addServers(onSaved: () => void) {
  const hint = t(
    "A server with a command runs on this machine, outside the sandbox. Add only those that you trust.",
    "带有 command 的服务会直接在本机运行，不受沙箱限制。请只添加你信任的服务。",
  );
  askForJson(t("Add a server", "添加服务"), "", hint, async (text) => {
    const [added, old] = [entriesIn(text), await stored()];
    const taken = Object.keys(added).find((name) => Object.hasOwn(old, name));
    if (taken) throw new Error(t(`There is a server named ${taken} already.`, `已存在名为 ${taken} 的服务。`));
    await save({ ...old, ...added }).then(onSaved);
  });
}

export async function editServer(name: string, onSaved: () => void) {
  const hint = t("*** keeps the stored secret.", "保留 *** 即沿用已保存的密钥。");
  askForJson(name, JSON.stringify((await stored())[name], null, 2), hint, async (text) =>
    save({ ...(await stored()), [name]: JSON.parse(text) }).then(onSaved),
  );
}

export async function removeServer(name: string) {
  await save({ ...(await stored()), [name]: undefined });
}
