// The YAML editor. The server finds the problems, and this shows them in place.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--key)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: [tags.comment, tags.meta, tags.separator, tags.punctuation], color: "var(--muted)" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", fontVariantLigatures: "none", lineHeight: "1.65" },
  ".cm-content": { caretColor: "var(--text) !important", padding: "10px 0" },
  ".cm-gutters": { background: "var(--sunk)", color: "var(--muted)", borderColor: "var(--line)" },
  ".cm-activeLine": { background: "transparent" },
  "&.cm-focused .cm-activeLine": { background: "var(--sunk)" },
  ".cm-tooltip, .cm-panels": { background: "var(--surface)", color: "var(--text)", borderColor: "var(--line)" },
  ".cm-button": { background: "var(--sunk)" },
  ".cm-textfield": { background: "var(--surface)" },
  // The usual marks are images, which the policy forbids.
  ".cm-lintRange-error": { backgroundImage: "none", backgroundColor: "var(--bad-soft)", textDecoration: "underline wavy var(--bad)" },
  ".cm-lint-marker-error": { content: "normal", background: "var(--bad)", borderRadius: "50%", scale: "0.65" },
});

// A problem has only a start, so it runs to the end of that word.
function diagnose(doc: Text, { dataset }: HTMLElement): Diagnostic {
  const line = doc.line(Math.min(Math.max(Number(dataset.line), 1), doc.lines));
  const start = Math.min(Math.max(Number(dataset.column) - 1, 0), line.length);
  const word = /^[^\s,:\]}]*/.exec(line.text.slice(start))?.[0] ?? "";
  return { from: line.from + start, to: line.from + start + word.length, severity: "error", message: dataset.message ?? "" };
}

function mount(host: HTMLElement, form: HTMLFormElement, field: HTMLInputElement): void {
  const path = host.dataset.path ?? "";
  const status = document.getElementById("saved");
  const editor = new EditorView({
    // In a shadow root CodeMirror adopts its style sheets, and needs no inline styles.
    parent: host.attachShadow({ mode: "open" }),
    doc: JSON.parse(host.dataset.content ?? '""') as string,
    extensions: [
      [lineNumbers(), lintGutter(), history(), highlightActiveLine(), highlightSpecialChars(), bracketMatching(), EditorView.lineWrapping],
      [yaml(), syntaxHighlighting(colours), theme],
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
      EditorState.readOnly.of("readonly" in host.dataset),
      EditorView.contentAttributes.of({ "aria-label": path, tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (!docChanged) return;
        field.value = state.doc.toString();
        status?.replaceChildren(field.value === saved ? "" : "Not saved");
        form.dispatchEvent(new Event("edited"));
      }),
    ],
  });
  field.value = editor.state.doc.toString();
  let saved = field.value;
  let sent = saved;

  form.addEventListener("htmx:afterSwap", () => {
    const here = [...form.querySelectorAll<HTMLElement>(".problems li")].filter(({ dataset }) => dataset.path === path);
    editor.dispatch(setDiagnostics(editor.state, here.map((problem) => diagnose(editor.state.doc, problem))));
  });
  form.addEventListener("htmx:beforeSend", ({ target }) => {
    if (target === form) sent = field.value;
  });
  // What was typed since the save began is still unsaved. The next save goes on from this one, even if its deploy was refused.
  form.addEventListener("htmx:beforeOnLoad", (event) => {
    const digest = (event as CustomEvent<{ xhr: XMLHttpRequest }>).detail.xhr.getResponseHeader("X-Saved-Digest");
    if (!digest) return;
    form.querySelector("[name=digest]")?.setAttribute("value", digest);
    saved = sent;
    status?.replaceChildren(field.value === saved ? "Saved" : "Saved, but for what you typed since");
  });
  addEventListener("beforeunload", (event) => {
    if (field.value !== saved) event.preventDefault();
  });
}

const host = document.querySelector<HTMLElement>("yaml-editor");
const field = document.querySelector<HTMLInputElement>("#editing [name=content]");
if (host && field?.form) mount(host, field.form, field);
