// The `html` format and the server's page both use this.

/** Ties a player to the elements in `text` that have `data-start`, and `data-end` if they are words. Both are in ms. */
export function follow(player, text) {
  // A word stays marked through a short pause.
  const LINGER_MS = 400;
  let words, starts, current;
  new MutationObserver(() => (words = starts = null)).observe(text, { childList: true, subtree: true });

  function mark() {
    words ??= [...text.querySelectorAll("[data-end]")].sort((one, other) => one.dataset.start - other.dataset.start);
    starts ??= words.map((word) => Number(word.dataset.start));
    const now = Math.round(player.currentTime * 1000);
    const latest = words[starts.findLastIndex((start) => start <= now)];
    const word = latest && now < Number(latest.dataset.end) + LINGER_MS ? latest : undefined;
    if (word === current) return;
    // A reader who has scrolled away, or is typing, is left there.
    const place = !document.activeElement?.isContentEditable && current?.getBoundingClientRect();
    if (place && place.bottom > 0 && place.top < innerHeight) word?.scrollIntoView({ block: "nearest" });
    current?.removeAttribute("aria-current");
    word?.setAttribute("aria-current", "time");
    current = word;
  }

  function markWhilePlaying() {
    mark();
    if (!player.paused) requestAnimationFrame(markWhilePlaying);
  }

  player.addEventListener("play", markWhilePlaying);
  player.addEventListener("timeupdate", mark);
  text.addEventListener("click", ({ target }) => {
    if (!target.dataset.start || target.isContentEditable || !getSelection().isCollapsed) return;
    player.currentTime = target.dataset.start / 1000;
    // It fails if there is no recording, which the page already says.
    player.play().catch(() => {});
  });
}
