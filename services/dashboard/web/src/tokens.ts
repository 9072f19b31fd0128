// Shows an agent's reply while it is written. The answer to a chat message begins with a comment for its run,
// and one for each token, which is URL-encoded. An empty token clears what is shown.
const comment = /<!--(run|token):([^>]*)-->/g;

document.addEventListener("htmx:beforeSend", (event) => {
  const { xhr, target } = (event as CustomEvent<{ xhr: XMLHttpRequest; target: Element }>).detail;
  const writing = document.getElementById("writing");
  const speech = writing?.querySelector(".speech");
  const message = document.querySelector<HTMLInputElement>("#message");
  if (target.id !== "turns" || !writing || !speech || !message) return;
  const sent = message.value;
  message.value = "";
  message.focus();
  let read = 0;
  let text = "";
  xhr.addEventListener("progress", () => {
    for (const [whole, kind, piece] of xhr.responseText.slice(read).matchAll(comment)) {
      read += whole.length;
      // With the run in the address, a reload or Back finds the conversation.
      if (kind === "run") history.replaceState(null, "", `?run=${piece}`);
      else text = piece ? text + decodeURIComponent(piece) : "";
    }
    speech.textContent = text;
    writing.hidden = text === "";
  });
  xhr.addEventListener("loadend", () => {
    writing.hidden = true;
    if (xhr.status !== 200) message.value = `${sent} ${message.value}`.trimEnd();
  });
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const { detail } = event as CustomEvent<{ target: Element; serverResponse: string }>;
  if (detail.target.id === "turns") detail.serverResponse = detail.serverResponse.replace(comment, "");
});
