import { useVirtualizer } from "@tanstack/react-virtual";
import { useLayoutEffect, useRef, useState } from "react";

/** Virtual rows for a list that scrolls with the content above it, in the nearest `.scroller`. */
export function useVirtualRows(count: number, rowHeight: number, stickyHeight: number) {
  const listRef = useRef<HTMLDivElement>(null);
  const [scrollMargin, setScrollMargin] = useState(0);
  useLayoutEffect(() => {
    const list = listRef.current;
    const scroller = list?.closest(".scroller");
    if (!list || !scroller) return;
    const measure = () => {
      setScrollMargin(
        Math.round(list.getBoundingClientRect().top - scroller.getBoundingClientRect().top + scroller.scrollTop),
      );
    };
    measure();
    const observer = new ResizeObserver(measure);
    for (const child of scroller.children) observer.observe(child);
    return () => observer.disconnect();
  }, []);
  const virtualizer = useVirtualizer({
    count,
    scrollMargin,
    getScrollElement: () => listRef.current?.closest(".scroller") ?? null,
    initialOffset: () => document.querySelector(".scroller")?.scrollTop ?? 0,
    estimateSize: () => rowHeight,
    scrollPaddingStart: stickyHeight,
    overscan: 10,
  });
  const items = virtualizer.getVirtualItems().map(({ index, start }) => ({ index, top: start - scrollMargin }));
  return { listRef, virtualizer, items, height: virtualizer.getTotalSize(), placed: scrollMargin > 0 };
}
