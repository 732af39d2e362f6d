import { createParser } from "eventsource-parser";
import { ApiError, send } from "./http";

const MODES = ["messages-tuple", "updates", "custom"].map((mode) => `stream_mode=${mode}`).join("&");

export interface Listener {
  onEvent(name: string, data: unknown): void;
  onConnection(isUp: boolean): void;
}

/** Gives each event of a run once, from after `lastId` to its end, across broken connections and restarts. */
export async function followRun(runUrl: string, lastId: string | undefined, listener: Listener, signal: AbortSignal) {
  let hasEnded = false;
  for (let failures = 0; !hasEnded && !signal.aborted; failures++) {
    const parser = createParser({
      onEvent({ event = "", data, id }) {
        [lastId, failures, hasEnded] = [id, 0, event === "end"];
        listener.onEvent(event, JSON.parse(data));
      },
    });
    try {
      const headers: HeadersInit = lastId ? { "last-event-id": lastId } : {};
      const { body } = await send("GET", `${runUrl}/stream?${MODES}`, undefined, { headers, signal });
      listener.onConnection(true);
      await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: parser.feed }));
    } catch (error) {
      if (error instanceof ApiError && !error.isPassing) throw error;
    }
    if (hasEnded || signal.aborted) return;
    listener.onConnection(false);
    await backOff(failures);
  }
}

export const backOff = (failures: number) =>
  new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, 3000)));
