// What every page has beyond htmx.
import "htmx-ext-sse";
import "./board";
import "./forms";
import "./morph";
import "./tokens";

const notice = document.getElementById("notice");

// A sign-in link has its code after the #.
function takeSignInCode(): void {
  const secret = document.querySelector<HTMLInputElement>("#signin [name=secret]");
  if (!secret || !location.hash.startsWith("#shipyard-session.")) return;
  secret.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  document.getElementById("by-token")?.toggleAttribute("hidden", true);
  document.getElementById("by-link")?.toggleAttribute("hidden", false);
  document.querySelector<HTMLElement>("#signin button")?.focus();
}
takeSignInCode();
addEventListener("hashchange", takeSignInCode);

async function copy(button: Element): Promise<void> {
  const text = button.previousElementSibling;
  if (!text) return;
  getSelection()?.selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // A page on plain HTTP has no clipboard.
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  if (target.matches("[data-dismiss]")) notice?.replaceChildren();
  if (target.matches("[data-copy]")) void copy(target);
});

// Pointing at a call lights the rows that it wrote, and pointing at a row lights its calls.
function lightTies({ target }: Event): void {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  const from = target instanceof Element ? target.closest(".call, .change, .failure") : null;
  for (const tie of from?.querySelectorAll<HTMLAnchorElement>("a.tie") ?? []) {
    document.getElementById(tie.hash.slice(1))?.classList.add("lit");
  }
}
document.addEventListener("pointerover", lightTies);
document.addEventListener("focusin", lightTies);

document.addEventListener("htmx:beforeRequest", () => notice?.replaceChildren());
function sayNoAnswer(): void {
  const toast = document.createElement("p");
  toast.className = "toast";
  toast.textContent = "The server does not answer, so it is not known whether that was done.";
  notice?.replaceChildren(toast);
}
document.addEventListener("htmx:sendError", sayNoAnswer);

// The dashboard's own refusals say where they go. Any other is a proxy's, and must not take the place of a form.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { detail } = event as CustomEvent<{ xhr?: XMLHttpRequest; shouldSwap: boolean }>;
  if (!detail.xhr || detail.xhr.status < 400 || detail.xhr.getResponseHeader("HX-Retarget") || detail.xhr.getResponseHeader("X-Field")) return;
  detail.shouldSwap = false;
  sayNoAnswer();
});

// On a phone the sections are one row that scrolls.
function showSection(): void {
  const section = document.querySelector<HTMLElement>(".side [aria-current=page]");
  section?.parentElement?.scrollTo({ left: section.offsetLeft - innerWidth / 2 + section.offsetWidth / 2 });
}
showSection();
matchMedia("(width < 800px)").addEventListener("change", showSection);
