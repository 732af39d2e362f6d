import "katex/dist/katex.min.css";
import katex from "katex";

export const typeset = (tex: string, displayMode: boolean) =>
  katex.renderToString(tex, { displayMode, strict: false, maxSize: 20 });
