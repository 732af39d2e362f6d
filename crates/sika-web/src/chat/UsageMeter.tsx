import { useComputed } from "@preact/signals";
import { api } from "../api/http";
import type { Usage } from "../api/types";
import { compact, percent } from "../format";
import { language, t } from "../language";
import { models } from "../shell/session";
import { Menu } from "../ui/Menu";
import { useLoad } from "../ui/states";
import { useChat } from "./conversation";

function money(amount: number): string {
  const currency = models.value.find((model) => model.currency)?.currency ?? "";
  return `${amount.toLocaleString(language.value, { maximumSignificantDigits: 3 })} ${currency}`;
}

/** How full the model's context is, and behind that what the chat has used. */
export function UsageMeter() {
  const { conversation } = useChat();
  const lastReply = useComputed(() => conversation.messages.value.findLast(({ role }) => role === "agent")?.id).value;
  const load = async () => (lastReply ? api.get<Usage>(`${conversation.url}/token-usage`) : undefined);
  const usage = useLoad(load, [lastReply, conversation.activeId.value]).value;
  if (!usage) return null;
  const context = usage.context_usage;
  const share = context ? Math.min(1, context.token_count / context.max_context_tokens) : 0;
  const face = (
    <>
      <svg class={`icon gauge ${share > 0.8 ? "warn" : "accent"}`} viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" />
        <circle cx="8" cy="8" r="6.5" pathLength="1" stroke-dasharray={`${share} 1`} />
      </svg>
      {compact(usage.total_tokens)}
      <span class="roomy">{t("tokens", "token")}</span>
    </>
  );
  const rows = [
    [t("Input", "输入"), usage.total_input_tokens.toLocaleString()],
    [t("Output", "输出"), usage.total_output_tokens.toLocaleString()],
    [t("Used by sub-agents", "其中子智能体"), usage.by_caller.subagent.toLocaleString()],
    [t("Cache hits", "缓存命中"), percent(usage.cache_hit_rate)],
    [t("Cost", "费用"), usage.cost ? money(usage.cost) : t("No price set", "未设置价格")],
  ];
  return (
    <Menu label={t("Usage", "用量")} class="" face={face}>
      <div class="usage">
        {context && (
          <>
            <p class="row">
              <strong class="grow">{t("Context", "上下文")}</strong>
              {`${compact(context.token_count)} / ${compact(context.max_context_tokens)} · ${percent(share)}`}
            </p>
            <progress value={share} aria-hidden="true" />
            <small>{t("What the model will read on its next call.", "模型下一次调用时将读取的内容。")}</small>
            <hr />
          </>
        )}
        {rows.map(([name, value]) => (
          <p key={name} class="row">
            <span class="grow soft">{name}</span>
            {value}
          </p>
        ))}
      </div>
    </Menu>
  );
}
