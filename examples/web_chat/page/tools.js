// Draws a tool part: a search or other tool that the provider ran, or a call that the server runs.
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

const TITLES = {
  web_search: "Web search",
  x_search: "X search",
  file_search: "File search",
  tool_search: "Tool search",
  web_fetch: "Read a page",
  open_page: "Read a page",
  find_in_page: "Find in a page",
  code_interpreter: "Code",
  mcp_list_tools: "List an MCP server's tools",
  remote_mcp: "MCP tool",
};
const LONGEST_SUBJECT = 300;

// What a provider's tool was asked. Each tool has its own fields, so without a query all that are text are shown.
function subjectOf({ type, query, queries, ...others }) {
  const values = queries?.length ? queries : query || Object.values(others);
  const words = [values].flat(2).filter((value) => value && typeof value === "string");
  const subject = words.join(", ");
  return subject.length > LONGEST_SUBJECT ? `${subject.slice(0, LONGEST_SUBJECT)}…` : subject;
}

function drawSearch(part, outcome) {
  const name = nameOf(part);
  const isSearch = name.endsWith("_search");
  const input = part.input ?? {};
  const kind = [input.type, name].find((key) => Object.hasOwn(TITLES, key));
  const subject = subjectOf(input) || (isSearch && outcome === "done" ? "the provider gave no query" : "");
  const title = [TITLES[kind] ?? name, subject].filter(Boolean).join(": ");
  if (outcome === "running") return element("div", "search busy", `${title}…`);
  const summary = isSearch && Array.isArray(part.output) ? `${part.output.length} found` : outcome;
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
