// A mistake is explained beside its field, and the form stays as it is.
type Exchange = CustomEvent<{ xhr?: XMLHttpRequest; requestConfig?: { elt: Element }; shouldSwap: boolean }>;

function forget(mistake: Element): void {
  mistake.closest("form")?.querySelector(`[aria-describedby="${mistake.id}"]`)?.removeAttribute("aria-invalid");
  mistake.remove();
}

document.addEventListener("htmx:beforeSwap", (event) => {
  const { detail } = event as Exchange;
  const asker = detail.requestConfig?.elt;
  const form = asker?.closest("form");
  const name = detail.xhr?.getResponseHeader("X-Field");
  if (!form || !name) return;
  detail.shouldSwap = false;
  form.querySelectorAll(".mistake").forEach(forget);
  const mistake = Object.assign(document.createElement("p"), { id: `mistake-${name}`, className: "mistake", role: "alert" });
  mistake.textContent = detail.xhr?.responseText ?? "";
  const field = form.querySelector<HTMLElement>(`[name="${name}"]:not([type=hidden])`);
  // It takes a line of its own under the field's row, so that the other fields stay where they are.
  (field?.closest(".inline, .fields, form") ?? form).append(mistake);
  field?.setAttribute("aria-invalid", "true");
  field?.setAttribute("aria-describedby", mistake.id);
  if (asker === form) field?.focus(); // A check while typing must not move the cursor.
});

document.addEventListener("input", ({ target }) => {
  const mistake = target instanceof Element && document.getElementById(target.getAttribute("aria-describedby") ?? "");
  if (mistake && mistake.matches(".mistake")) forget(mistake);
});

document.addEventListener("htmx:beforeRequest", ({ target }) => {
  if (target instanceof HTMLFormElement) target.querySelectorAll(".mistake").forEach(forget);
});

// A form that makes something is emptied, so that Enter does not make it again.
document.addEventListener("htmx:afterRequest", (event) => {
  const { target, detail } = event as Exchange;
  if (target instanceof HTMLFormElement && "reset" in target.dataset && detail.xhr?.status === 200) target.reset();
});
