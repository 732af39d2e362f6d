import { ArrowDown } from "lucide";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { t } from "../language";
import { Button } from "../ui/Button";
import { memo } from "../ui/memo";
import { report } from "../ui/toast";
import { useChat } from "./conversation";
import { Ending } from "./Ending";
import { Request, Turn } from "./Turn";

/** How near an end counts as being there. */
const NEAR_END_PX = 60;
const NEAR_START_PX = 400;

export const Transcript = memo(() => {
  const { conversation } = useChat();
  const { scroller, isAtEnd, toEnd, onScroll } = useScrolling();
  const turns = conversation.turns.value;
  return (
    <div class="transcript">
      <section
        ref={scroller}
        class="scroller"
        aria-label={t("Transcript", "对话记录")}
        tabIndex={0}
        onScroll={onScroll}
      >
        <div class="column turns">
          {conversation.earlier.value !== null && (
            <Button kind="quiet" onClick={() => conversation.loadEarlier()}>
              {t("Show earlier messages", "显示更早的消息")}
            </Button>
          )}
          {turns.map((turn, place) => (
            <Turn key={turn[0]?.id} turn={turn} next={turns[place + 1]?.[0]} />
          ))}
          <Ending />
          {conversation.waiting.value.map((message) => (
            <Request key={message.id} message={message} isWaiting />
          ))}
        </div>
      </section>
      {!isAtEnd && (
        <Button
          kind="plain"
          class="to-end"
          icon={ArrowDown}
          label={t("Go to the latest", "跳到最新")}
          onClick={toEnd}
        />
      )}
    </div>
  );
});

const gapOf = (element: Element) => element.scrollHeight - element.scrollTop - element.clientHeight;

/** Stays at the end while the user is there, and keeps their place when earlier messages come in. */
function useScrolling() {
  const { conversation } = useChat();
  const scroller = useRef<HTMLElement>(null);
  const [isAtEnd, setAtEnd] = useState(true);
  const place = useRef({ follows: true, top: 0, fromEnd: 0, isLoading: false }).current;
  const toEnd = () => {
    place.follows = true;
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  };
  const onScroll = () => {
    if (!scroller.current) return;
    const [{ scrollTop, scrollHeight }, gap] = [scroller.current, gapOf(scroller.current)];
    // Only the user scrolls up. The end moving away is no reason to let go of it.
    place.follows = scrollTop < place.top ? gap < 2 : place.follows || gap < NEAR_END_PX;
    [place.top, place.fromEnd] = [scrollTop, scrollHeight - scrollTop];
    setAtEnd(place.follows || gap < NEAR_END_PX);
    if (scrollTop > NEAR_START_PX || place.follows || place.isLoading) return;
    place.isLoading = true;
    conversation
      .loadEarlier()
      .catch(report)
      .finally(() => Object.assign(place, { isLoading: false }));
  };
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(() => (place.follows ? toEnd() : setAtEnd(gapOf(element) < NEAR_END_PX)));
    observer.observe(element);
    observer.observe(element.firstElementChild);
    // What the user unfolds should stay where they clicked.
    element.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("[aria-expanded]") && !conversation.activeId.value) place.follows = false;
    });
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (!place.follows) scroller.current?.scrollTo(0, scroller.current.scrollHeight - place.fromEnd);
  }, [conversation.earlier.value]);
  const sent = conversation.waiting.value.at(-1)?.run ?? conversation.activeId.value;
  useLayoutEffect(() => (sent ? toEnd() : undefined), [sent]);
  return { scroller, isAtEnd, toEnd, onScroll };
}
