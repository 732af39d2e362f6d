import { ChevronDown } from "lucide";
import { useChat } from "../chat/conversation";
import { moment } from "../format";
import { t } from "../language";
import { Icon } from "../ui/Icon";
import { Menu, MenuItem } from "../ui/Menu";

/** Chooses one of the chat's runs, by what was asked in its turn. */
export function RunPicker({ chosen, onChoose }: { chosen?: string; onChoose: (run: string) => void }) {
  const { conversation } = useChat();
  const asked = new Map(conversation.turns.value.flatMap((turn) => turn.map(({ run }) => [run, turn[0]] as const)));
  const runs = conversation.runs.value.map(({ run_id: id, created_at }) => {
    const request = asked.get(id)?.role === "user" ? asked.get(id) : undefined;
    const text = request?.text.slice(0, 80) ?? t("Run", "运行");
    return { id, created_at, name: request && request.run !== id ? t(`Continued: ${text}`, `继续：${text}`) : text };
  });
  const face = (
    <>
      <span class="clip">{runs.find(({ id }) => id === chosen)?.name}</span>
      <Icon of={ChevronDown} />
    </>
  );
  return (
    <Menu label={t("Run", "运行")} class="run-picker" face={face}>
      {runs.map(({ id, name, created_at }) => (
        <MenuItem key={id} hint={moment(created_at)} checked={id === chosen} onClick={() => onChoose(id)}>
          {name}
        </MenuItem>
      ))}
    </Menu>
  );
}
