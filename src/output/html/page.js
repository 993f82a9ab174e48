// The saved page's own script. It comes after player.js, in the same module.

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
