import mermaid from "mermaid";

mermaid.initialize({
  startOnLoad: false,
  securityLevel: "strict",
  theme: "base",
  themeVariables: {
    primaryColor: "#e3f1ea",
    primaryBorderColor: "#6aa893",
    primaryTextColor: "#1b211f",
    lineColor: "#5b635f",
    fontSize: "14px",
  },
});

/** The diagram as the address of an image. It fails if the source is not valid. */
export async function diagram(source: string): Promise<string> {
  const { svg } = await mermaid.render("diagram", source);
  const root = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  const [, , width = "", height = ""] = root.getAttribute("viewBox")?.split(" ") ?? [];
  root.setAttribute("width", width);
  root.setAttribute("height", height);
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(root))}`;
}
