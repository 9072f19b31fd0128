// Shows an agent's reply while it is written. The answer to a chat message begins with a comment for each
// token, which is URL-encoded. An empty one clears what is shown.
const token = /<!--token:([^>]*)-->/g;

document.addEventListener("htmx:beforeSend", (event) => {
  const { xhr, target } = (event as CustomEvent<{ xhr: XMLHttpRequest; target: Element }>).detail;
  const writing = document.getElementById("writing");
  const speech = writing?.querySelector(".speech");
  if (target.id !== "turns" || !writing || !speech) return;
  let read = 0;
  let text = "";
  xhr.addEventListener("progress", () => {
    for (const [comment, piece] of xhr.responseText.slice(read).matchAll(token)) {
      read += comment.length;
      text = piece ? text + decodeURIComponent(piece) : "";
    }
    speech.textContent = text;
    writing.hidden = text === "";
  });
  xhr.addEventListener("loadend", () => (writing.hidden = true));
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const { detail } = event as CustomEvent<{ target: Element; serverResponse: string }>;
  if (detail.target.id === "turns") detail.serverResponse = detail.serverResponse.replace(token, "");
});
