// Draws an assistant's message. What a model wrote is added as plain text, or as HTML that the server has sanitised.

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

export function post(url, body = {}) {
  return fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

export function keepAtBottom(change) {
  const follows = innerHeight + scrollY >= document.body.offsetHeight - 60;
  change();
  if (follows) scrollTo(0, document.body.scrollHeight);
}

const isWebUrl = (url) => /^https?:\/\//i.test(url ?? "");

class Markdown {
  node = element("div", "text plain");

  // One request is under way at a time, and the next takes all that has come meanwhile.
  async show(text) {
    this.wanted = text;
    if (this.isBusy) return;
    this.isBusy = true;
    while (this.shown !== this.wanted) {
      this.shown = this.wanted;
      const html = await post("/markdown", { text: this.shown }).then((reply) => reply.json()).catch(() => null);
      keepAtBottom(() => {
        this.node.classList.toggle("plain", html === null);
        this.node[html === null ? "textContent" : "innerHTML"] = html ?? this.shown;
      });
    }
    this.isBusy = false;
  }
}

// `end` counts UTF-16 units, as JavaScript's strings do.
function withCitations(text, citations, sources) {
  for (const { end, sourceId, url } of citations.toSorted((a, b) => b.end - a.end)) {
    const number = sources.findIndex((source) => source.sourceId === sourceId) + 1;
    const mark = isWebUrl(url) ? `[${number}](<${url.replace(/[<>\s\\]/g, encodeURIComponent)}> "source")` : `\\[${number}]`;
    const at = text.slice(0, end).trimEnd().length;
    text = text.slice(0, at) + mark + text.slice(at);
  }
  return text;
}

function drawSource({ url, title }) {
  if (!isWebUrl(url)) return element("li", "", title ?? "Source");
  return element("li", "", Object.assign(element("a", "", title ?? url), { href: url, rel: "noopener noreferrer" }));
}

function drawSearch(part, isOver) {
  const isRunning = !part.state.startsWith("output") && !isOver;
  const name = part.type === "tool-web_search" ? "Web search" : part.type.slice("tool-".length);
  const found = Array.isArray(part.output) ? `${part.output.length} found` : "done";
  const outcome = { "output-available": found, "output-error": "failed" }[part.state] ?? "not finished";
  const query = part.input?.query ? `: ${part.input.query}` : "";
  return element("div", isRunning ? "search busy" : "search", `${name}${query}${isRunning ? "…" : ` · ${outcome}`}`);
}

function drawCall(part, isOver) {
  const isRunning = !part.state.startsWith("output") && !isOver;
  const isWhole = typeof part.input === "object";
  const result = part.errorText ?? (typeof part.output === "string" ? part.output : JSON.stringify(part.output));
  return element(
    "div",
    part.state === "output-error" ? "call failed" : "call",
    element("b", "", part.type.slice("tool-".length)),
    element("small", isRunning ? "busy" : "", isRunning ? (isWhole ? "running…" : "writing…") : isWhole ? "tool" : "not finished"),
    element("pre", "", isWhole ? JSON.stringify(part.input, null, 2) : part.rawInput ?? ""),
    element("div", isRunning ? "progress" : "result", (isRunning ? part.progress : result) ?? ""),
  );
}

export class Answer {
  kept = new Map(); // Text and reasoning keep their elements, so that a selection stays, and so does a shut box.
  body = element("div", "body");
  footer = element("div", "footer");
  node = element("section", "answer", this.body, this.footer);

  draw(message, { state = "", failure = "", isOver = true } = {}) {
    const steps = Object.values(message.metadata.steps);
    const sources = message.parts.filter((part) => part.type.startsWith("source-"));
    const context = { isOver, sources, citations: steps.flatMap((step) => step.citations ?? []), step: 0 };
    const nodes = message.parts.map((part, at) => this.drawPart(part, at, context)).filter(Boolean);
    const tokens = (key) => steps.reduce((sum, step) => sum + (step.usage?.[key] ?? 0), 0);
    const facts = [
      state || (steps.at(-1)?.finishReason === "length" && "Cut off at the token limit"),
      steps.findLast((step) => step.model)?.model,
      tokens("total_tokens") && `${tokens("input_tokens")} tokens in, ${tokens("output_tokens")} out`,
    ];
    keepAtBottom(() => {
      for (const child of [...this.body.children]) if (!nodes.includes(child)) child.remove();
      nodes.forEach((node, at) => this.body.children[at] === node || this.body.insertBefore(node, this.body.children[at] ?? null));
      this.footer.replaceChildren(
        element("ol", "sources", ...sources.map(drawSource)),
        element("div", "failure", failure),
        element("div", isOver ? "status" : "status busy", facts.filter(Boolean).join(" · ")),
      );
    });
  }

  drawPart(part, at, context) {
    if (part.type === "step-start") return ++context.step > 1 && element("div", "step", `Step ${context.step}`);
    if (part.type === "text") return this.drawText(part, at, context);
    if (part.type === "reasoning") return this.drawThought(part, at);
    if (part.type.startsWith("tool-")) return (part.providerExecuted ? drawSearch : drawCall)(part, context.isOver);
    const isImage = part.type === "file" && part.url.startsWith("data:image/");
    return isImage && Object.assign(new Image(), { src: part.url, alt: "Generated image" });
  }

  keep(key, make) {
    if (!this.kept.has(key)) this.kept.set(key, make());
    return this.kept.get(key);
  }

  drawText(part, at, { citations, sources }) {
    const markdown = this.keep(`text-${at}`, () => new Markdown());
    const own = citations.filter((citation) => citation.part === part.providerMetadata.blockfold.part);
    markdown.show(withCitations(part.text, own, sources));
    return markdown.node;
  }

  drawThought(part, at) {
    const make = () => element("details", "reasoning", element("summary", "", "Reasoning"), element("div", "thought"));
    const details = this.keep(`reasoning-${at}`, () => Object.assign(make(), { open: true }));
    details.lastChild.textContent = part.text;
    return details;
  }
}
