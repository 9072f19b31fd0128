// A running board says when it no longer hears from the server, which speaks at least every 15 seconds.
const lost = document.getElementById("lost");
const quietLimit = 25_000;
let timer = 0;

function show(): void {
  lost?.removeAttribute("hidden");
}

function settle(): void {
  clearTimeout(timer);
  lost?.setAttribute("hidden", "");
}

function hear(): void {
  settle();
  timer = window.setTimeout(show, quietLimit);
}

if (lost) {
  hear();
  document.addEventListener("htmx:sseMessage", hear);
  document.addEventListener("htmx:sseError", show);
  document.addEventListener("htmx:sseClose", settle);
}
