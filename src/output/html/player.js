/** Ties a player to the elements in `text` that have `data-start`, and `data-end` if they are words. Both are in ms. */
function follow(player, text) {
  // A word stays marked through a short pause.
  const LINGER_MS = 400;
  const words = [...text.querySelectorAll("[data-end]")].sort((one, other) => one.dataset.start - other.dataset.start);
  const starts = words.map((word) => Number(word.dataset.start));
  let current;

  function mark() {
    const now = Math.round(player.currentTime * 1000);
    const latest = words[starts.findLastIndex((start) => start <= now)];
    const word = latest && now < Number(latest.dataset.end) + LINGER_MS ? latest : undefined;
    if (word === current) return;
    // A reader who has scrolled away is left there.
    const place = current?.getBoundingClientRect();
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
    if (!target.dataset.start || !getSelection().isCollapsed) return;
    player.currentTime = target.dataset.start / 1000;
    player.play();
  });
}

/** Lets the reader choose the recording if none of the player's sources can be played. */
function askIfMissing(player, label) {
  label.hidden = player.networkState !== player.NETWORK_NO_SOURCE;
  player.lastElementChild.addEventListener("error", () => (label.hidden = false));
  player.addEventListener("loadedmetadata", () => (label.hidden = true));
  label.addEventListener("change", ({ target }) => {
    if (target.files.length) player.src = URL.createObjectURL(target.files[0]);
  });
}

follow(document.querySelector("audio"), document.querySelector("main"));
askIfMissing(document.querySelector("audio"), document.querySelector("label"));
