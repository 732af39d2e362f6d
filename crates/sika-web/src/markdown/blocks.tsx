// Code, maths and diagrams. Each shows as plain text until its library has been fetched.

import { Code as CodeIcon, Workflow } from "lucide";
import { useEffect, useRef, useState } from "preact/hooks";
import { t } from "../language";
import { Button, CopyButton } from "../ui/Button";
import { showDialog } from "../ui/dialog";

/** Text that is still being written is dressed up only once it rests for this long. */
const REST_MS = 150;

/** What `make` gives for `source`, or nothing while that is awaited or if it fails. */
function useDressed<T>(source: string, make: () => Promise<T>): { source: string; result?: T } | undefined {
  const [dressed, setDressed] = useState<{ source: string; result?: T }>();
  const first = useRef(source);
  useEffect(() => {
    let isWanted = true;
    const work = async () => {
      const result = await make().catch(() => undefined);
      if (isWanted) setDressed({ source, result });
    };
    const timer = setTimeout(work, source === first.current ? 0 : REST_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [source]);
  return dressed;
}

export function Code({ code, language = "" }: { code: string; language?: string }) {
  const coloured = useDressed(code, async () => language && (await import("./highlight")).highlight(code, language));
  const html = coloured && code.startsWith(coloured.source) ? coloured.result : undefined;
  return (
    <pre class="code" tabIndex={0}>
      {/* highlight.js escapes the code. */}
      {html && <code dangerouslySetInnerHTML={{ __html: html }} />}
      {code.slice(html ? coloured?.source.length : 0)}
    </pre>
  );
}

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const [showsSource, setShowsSource] = useState(false);
  const isDiagram = language === "mermaid";
  return (
    <figure class="code-block">
      <figcaption>
        <span class="grow clip">{language || t("text", "文本")}</span>
        {isDiagram && (
          <Button
            icon={showsSource ? Workflow : CodeIcon}
            label={showsSource ? t("Show the diagram", "显示图表") : t("Show the source", "显示源码")}
            onClick={() => setShowsSource(!showsSource)}
          />
        )}
        <CopyButton text={code} />
      </figcaption>
      {isDiagram && !showsSource ? <Diagram source={code} /> : <Code code={code} language={language} />}
    </figure>
  );
}

/** It is drawn as an image, where nothing in it can run or load. */
function Diagram({ source }: { source: string }) {
  const url = useDressed(source, async () => (await import("./diagram")).diagram(source))?.result;
  if (!url) return <Code code={source} />;
  const image = <img class="diagram" src={url} alt={source} />;
  const name = t("Diagram", "图表");
  return (
    <button type="button" class="diagram-frame" aria-label={name} onClick={() => showDialog(name, image, true)}>
      {image}
    </button>
  );
}

export function Formula({ tex, display }: { tex: string; display: boolean }) {
  const html = useDressed(tex, async () => (await import("./typeset")).typeset(tex, display))?.result;
  if (!html) return <code>{tex}</code>;
  // KaTeX escapes the text, and is not told to trust it.
  return <span class={display ? "formula" : undefined} dangerouslySetInnerHTML={{ __html: html }} />;
}
