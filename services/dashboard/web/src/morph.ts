// The swap for what updates itself. A click needs one element under both the press and the release, so
// elements are changed in place, and nothing changes or moves while a button of the pointer is down.
import htmx from "htmx.org";
import { Idiomorph } from "idiomorph";

const waiting = new Map<Element, Node>();
let pressed = false;

function draw(): void {
  if (pressed) return;
  for (const [target, content] of waiting) {
    void Idiomorph.morph(target, [...content.childNodes], { morphStyle: "innerHTML" }); // Only a head makes it wait.
    htmx.process(target);
  }
  waiting.clear();
}

function release(): void {
  pressed = false;
  setTimeout(draw, 50); // The click comes first, and after a tap it comes a moment later.
}

addEventListener("pointerdown", () => (pressed = true), true);
for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, release);

htmx.defineExtension("morph", {
  handleSwap(style, target, content) {
    if (style !== "morph" || !(target instanceof Element)) return false;
    waiting.set(target, content);
    draw();
    return true;
  },
});
