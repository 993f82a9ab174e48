// The `html` format and the server's page both use this.

/** Ties a player to the elements in `text` that have `data-start`, and `data-end` if they are words. Both are in ms. */
export function follow(player, text) {
  // A word stays marked through a short pause.
  const LINGER_MS = 400;
  let words, starts, current, last;
  new MutationObserver(() => (words = starts = null)).observe(text, { childList: true, subtree: true });

  function mark() {
    words ??= [...text.querySelectorAll("[data-end]")].sort((one, other) => one.dataset.start - other.dataset.start);
    starts ??= words.map((word) => Number(word.dataset.start));
    const now = Math.round(player.currentTime * 1000);
    const latest = words[starts.findLastIndex((start) => start <= now)];
    const word = latest && now < Number(latest.dataset.end) + LINGER_MS ? latest : undefined;
    if (word === current) return;
    // A reader who has scrolled away, or is typing, is left there.
    const isFollowing = !last?.isConnected || isInView(last);
    if (isFollowing && !player.paused && !document.activeElement?.isContentEditable) word?.scrollIntoView({ block: "nearest" });
    current?.removeAttribute("aria-current");
    word?.setAttribute("aria-current", "time");
    [current, last] = [word, word ?? last];
  }

  function markWhilePlaying() {
    mark();
    if (!player.paused) requestAnimationFrame(markWhilePlaying);
  }

  player.addEventListener("play", markWhilePlaying);
  player.addEventListener("timeupdate", mark);
  player.addEventListener("seeking", () => (last = null));
  // It fails if there is no recording, which the page already says.
  const play = () => player.play().catch(() => {});
  text.addEventListener("click", ({ target }) => {
    // A drag that selects words ends in a click too.
    const isSelecting = !target.matches("button") && !getSelection().isCollapsed;
    if (!target.dataset.start || target.isContentEditable || isSelecting) return;
    player.currentTime = target.dataset.start / 1000;
    play();
  });
  for (const type of ["keydown", "keyup"]) {
    addEventListener(type, (event) => {
      // Other controls have their own use for the space bar.
      if (event.key !== " " || event.target.isContentEditable || !event.target.matches("body, [data-start]") || !player.duration) return;
      event.preventDefault();
      if (type === "keydown" && !event.repeat) player.paused ? play() : player.pause();
    });
  }
}

export function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}
