// The SSE extension expects a global of this name, which the build fills in from here.
export { default as htmx } from "htmx.org";
