import { FileOutput } from "lucide";
import { api, fileUrl, threadUrl } from "../api/http";
import { useChat } from "../chat/conversation";
import { t } from "../language";
import { baseName } from "../paths";
import { Icon } from "../ui/Icon";
import { Menu, MenuItem } from "../ui/Menu";
import { toast } from "../ui/toast";

/** The server writes the new file beside the Markdown one, and the browser then saves it. */
export function ExportMenu({ path }: { path: string }) {
  const { thread } = useChat().conversation;
  const formats = {
    pdf: "PDF",
    docx: "Word",
    pptx: t("PowerPoint slides", "PowerPoint 幻灯片"),
    html: t("Web page", "网页"),
    tex: "LaTeX",
    wav: t("Podcast", "播客"),
  };
  const save = async (format: string) => {
    if (format === "wav") toast(t("Recording. This can take minutes.", "正在录制，可能需要几分钟。"));
    const { paths, warnings } = await api.post<{ paths: string[]; warnings: string[] }>(
      `${threadUrl(thread)}/deliverables`,
      { path, format },
    );
    for (const file of paths) {
      Object.assign(document.createElement("a"), {
        href: `${fileUrl(thread, file)}?download=true`,
        download: "",
      }).click();
    }
    const name = baseName(paths[0] ?? "");
    toast([t(`Exported ${name}`, `已导出 ${name}`), ...warnings.slice(0, 3)].join(" · "));
  };
  return (
    <Menu label={t("Export as", "导出为")} face={<Icon of={FileOutput} />}>
      {Object.entries(formats).map(([format, name]) => (
        <MenuItem key={format} onClick={() => save(format)}>
          {name}
        </MenuItem>
      ))}
    </Menu>
  );
}
