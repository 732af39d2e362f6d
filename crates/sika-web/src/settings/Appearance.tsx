import { Monitor, Moon, Sun } from "lucide";
import { language, t } from "../language";
import { theme } from "../shell/session";
import { setter } from "../stored";
import { Segments } from "../ui/Button";
import { Row, Section } from "./parts";

export function LanguageChoice() {
  return (
    <Segments
      label={t("Language", "语言")}
      value={language.value}
      choices={[
        ["en", "English"],
        ["zh-CN", "简体中文"],
      ]}
      onChange={setter(language)}
    />
  );
}

export function Appearance() {
  const control = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl";
  const shortcuts = [
    [t("New chat", "新对话"), `${control} Shift O`],
    [t("Search chats", "搜索对话"), `${control} K`],
    [t("Show or hide the sidebar", "显示或隐藏侧栏"), `${control} B`],
    [t("New line in a message", "消息内换行"), "Shift Enter"],
  ];
  return (
    <>
      <Section title={t("Appearance", "外观")} about={t("These hold for this browser.", "仅对当前浏览器生效。")}>
        <ul class="card rows">
          <Row title={t("Theme", "主题")}>
            <Segments
              label={t("Theme", "主题")}
              value={theme.value}
              choices={[
                ["system", t("Auto", "自动"), Monitor],
                ["light", t("Light", "浅色"), Sun],
                ["dark", t("Dark", "深色"), Moon],
              ]}
              onChange={setter(theme)}
            />
          </Row>
          <Row title={t("Language", "语言")}>
            <LanguageChoice />
          </Row>
        </ul>
      </Section>
      <Section
        title={t("Keyboard", "快捷键")}
        about={t("Everything else is reached with Tab.", "其他功能均可通过 Tab 键访问。")}
      >
        <ul class="card rows shortcuts">
          {shortcuts.map(([name, keys]) => (
            <li key={name}>
              <span class="grow">{name}</span>
              {keys?.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </li>
          ))}
        </ul>
      </Section>
    </>
  );
}
