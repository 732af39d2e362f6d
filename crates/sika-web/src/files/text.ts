import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { api, fileUrl, send } from "../api/http";

/** As much as the server lets a person edit. Of a longer file, this much is shown. */
export const MAX_BYTES = 2 << 20;

export interface TextFile {
  bytes: Uint8Array;
  /** None if the file is not text, or not in the encoding asked for. */
  text?: string;
  isBinary: boolean;
  isCut: boolean;
}

/** The whole file, or only a little more than `limit` bytes of it. */
export async function readUpTo(url: string, limit: number): Promise<Blob> {
  const { body, headers } = await send("GET", url);
  const [reader, chunks] = [body?.getReader(), [] as BlobPart[]];
  for (let size = 0; reader && size <= limit; ) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    size += value.length;
  }
  await reader?.cancel();
  return new Blob(chunks, { type: headers.get("content-type") ?? "" });
}

export async function readText(thread: string, path: string, encoding: string): Promise<TextFile> {
  const bytes = new Uint8Array(
    await (await readUpTo(fileUrl(thread, path), MAX_BYTES)).slice(0, MAX_BYTES + 1).arrayBuffer(),
  );
  const isCut = bytes.length > MAX_BYTES;
  const isBinary = bytes.includes(0);
  return { bytes, isCut, isBinary, text: isBinary ? undefined : decode(bytes, encoding, isCut) };
}

function decode(bytes: Uint8Array, encoding: string, isCut: boolean): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: isCut });
  } catch {
    return undefined;
  }
}

/** Keeps the file's byte-order mark and line ends, which a text area drops. It fails if the file has changed since. */
export function saveText(thread: string, path: string, old: TextFile, text: string) {
  const mark = old.bytes.subarray(0, 3).join() === "239,187,191" ? "\uFEFF" : "";
  const content = mark + (old.text?.includes("\r\n") ? text.replace(/\r?\n/g, "\r\n") : text);
  return api.put(fileUrl(thread, path), { content, expected_sha256: bytesToHex(sha256(old.bytes)) });
}
