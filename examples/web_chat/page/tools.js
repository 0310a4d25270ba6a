// Draws a tool part: a search that the provider ran, or a call that the server runs.
import { element } from "./dom.js";

const nameOf = (part) => part.type.slice("tool-".length);
const hasWholeInput = (part) => typeof part.input === "object";

// One of "running", "done", "failed", "stopped" and "not finished".
function outcomeOf(part, { isOver, wasStopped }) {
  if (part.state === "output-available") return "done";
  const hasError = part.state === "output-error";
  if (hasError && hasWholeInput(part)) return "failed";
  // What is left has no result, or has arguments that broke off.
  if (wasStopped) return "stopped";
  return isOver || hasError ? "not finished" : "running";
}

function drawSearch(part, outcome) {
  const name = part.type === "tool-web_search" ? "Web search" : nameOf(part);
  const title = part.input?.query ? `${name}: ${part.input.query}` : name;
  if (outcome === "running") return element("div", "search busy", `${title}…`);
  const summary = Array.isArray(part.output) ? `${part.output.length} found` : outcome;
  return element("div", "search", `${title} · ${summary}`);
}

function drawLabel(part, outcome) {
  if (outcome === "running") return element("small", "busy", hasWholeInput(part) ? "running…" : "writing…");
  return element("small", "", outcome === "done" ? "tool" : outcome);
}

function drawResult(part, outcome) {
  if (outcome === "running") return element("div", "progress", part.progress ?? "");
  if (outcome === "stopped") return element("div", "result");
  if (outcome !== "done") return element("div", "result failure", part.errorText ?? "");
  return element("div", "result", typeof part.output === "string" ? part.output : JSON.stringify(part.output));
}

function drawCall(part, outcome) {
  const input = hasWholeInput(part) ? JSON.stringify(part.input, null, 2) : part.rawInput;
  return element(
    "div",
    "call",
    element("b", "", nameOf(part)),
    drawLabel(part, outcome),
    element("pre", "", input ?? ""),
    drawResult(part, outcome),
  );
}

// `step` says whether the part's step is over, and whether Stop ended it.
export function drawTool(part, step) {
  const outcome = outcomeOf(part, step);
  return part.providerExecuted ? drawSearch(part, outcome) : drawCall(part, outcome);
}
