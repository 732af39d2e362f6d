// Slash commands, and the list that offers them while one is being typed.

import { useLayoutEffect, useState } from "preact/hooks";
import { t } from "../language";
import { go } from "../router";
import { listSkills } from "../shell/skills";
import { exportThread } from "../shell/threads";
import { useLoad } from "../ui/states";
import type { Chat } from "./conversation";

interface Command {
  name: string;
  about: string;
  /** Without this, the command is sent as a message for the server to carry out. */
  run?: () => void;
}

function commandsFor(chat?: Chat): Command[] {
  const goal = { name: "/goal", about: t("Keep working until a condition is met", "持续工作，直到满足某个条件") };
  if (!chat) return [goal];
  return [
    goal,
    { name: "/compact", about: t("Summarise the context to make room", "压缩上下文以腾出空间") },
    { name: "/files", about: t("Show the files", "查看文件"), run: () => chat.show({ tab: "files" }) },
    {
      name: "/timeline",
      about: t("Show where the time went", "查看耗时分布"),
      run: () => chat.show({ tab: "timeline" }),
    },
    {
      name: "/export",
      about: t("Download this chat as Markdown", "将对话导出为 Markdown"),
      run: () => exportThread(chat.conversation.thread, "markdown"),
    },
    { name: "/new", about: t("Start a new chat", "开始新对话"), run: () => go("/") },
  ];
}

async function loadSkills(): Promise<Command[]> {
  const { skills } = await listSkills();
  return skills
    .filter(({ enabled }) => enabled)
    .map(({ name, description }) => ({ name: `/${name}`, about: description }));
}

export function useCommands(text: string, write: (text: string) => void, chat?: Chat) {
  const [moves, setMoves] = useState(0);
  const [dismissed, dismiss] = useState("");
  const isTyping = text.startsWith("/");
  const skills = useLoad(async () => (isTyping ? loadSkills() : []), [isTyping]).value ?? [];
  const all = [...commandsFor(chat), ...skills];
  const offered = isTyping && text !== dismissed ? all.filter(({ name }) => name.startsWith(text)) : [];
  const current = offered.at(moves % offered.length);
  useLayoutEffect(() => {
    document.getElementById(`command${current?.name}`)?.scrollIntoView({ block: "nearest" });
  }, [current?.name]);
  const choose = ({ name, run }: Command) => {
    write(run ? "" : `${name} `);
    setMoves(0);
    run?.();
  };
  return {
    attributes: current && { "aria-controls": "commands", "aria-activedescendant": `command${current.name}` },
    /** Returns whether the text was a command that the page carries out itself. */
    runTyped() {
      const typed = all.find(({ name, run }) => run && name === text.trim());
      if (typed) choose(typed);
      return Boolean(typed);
    },
    /** Returns whether the key was for the list. */
    takes(event: KeyboardEvent) {
      // One that is typed in full is sent as it is.
      if (!current || (event.key === "Enter" && current.name === text)) return false;
      if (event.key === "ArrowDown" || event.key === "ArrowUp") setMoves(moves + (event.key === "ArrowUp" ? -1 : 1));
      else if (event.key === "Enter" || event.key === "Tab") choose(current);
      else if (event.key === "Escape") dismiss(text);
      else return false;
      event.preventDefault();
      return true;
    },
    list: current && (
      <div id="commands" class="menu commands" role="listbox" aria-label={t("Commands", "命令")}>
        {offered.map((command) => (
          <button
            key={command.name}
            id={`command${command.name}`}
            type="button"
            class="menu-item"
            role="option"
            tabIndex={-1}
            aria-selected={command === current}
            onMouseDown={(event) => event.preventDefault()}
            onClick={() => choose(command)}
          >
            <strong>{command.name}</strong>
            <span class="soft clip">{command.about}</span>
          </button>
        ))}
      </div>
    ),
  };
}
