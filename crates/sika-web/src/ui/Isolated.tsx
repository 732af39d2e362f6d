import { useLayoutEffect, useRef } from "preact/hooks";

/** Runs untrusted HTML with no origin. It reaches other hosts only if `remote` is set. */
export function Isolated({ html, title, remote }: { html: string; title: string; remote: boolean }) {
  const frame = useRef<HTMLIFrameElement>(null);
  useLayoutEffect(() => {
    const fill = ({ source }: MessageEvent) => {
      if (source !== frame.current?.contentWindow) return;
      removeEventListener("message", fill);
      frame.current?.contentWindow?.postMessage(html, "*");
    };
    addEventListener("message", fill);
    return () => removeEventListener("message", fill);
  }, [html, remote]);
  const src = remote ? "/frame.html?remote" : "/frame.html";
  return <iframe key={src + html} ref={frame} class="isolated" title={title} sandbox="allow-scripts" src={src} />;
}
