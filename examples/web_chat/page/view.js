// Draws an assistant's message. What a model wrote is added as plain text, or as HTML that the server has sanitised.
import { addMarks, drawSources } from "./citations.js";
import { element, patch } from "./dom.js";
import { Markdown } from "./markdown.js";
import { keepAtEnd } from "./scroll.js";
import { drawTool } from "./tools.js";

const stepsOf = (message) => Object.values(message.metadata.steps);
const sourcesOf = (message) => message.parts.filter((part) => part.type.startsWith("source-"));
const isStepStart = (part) => part.type === "step-start";
// After Stop an empty step may follow, which is no step of the model's.
const startsFilledStep = (part, at, parts) => isStepStart(part) && at < parts.length - 1;



function drawReasoning(part) {
  const details = element("details", "reasoning", element("summary", "", "Reasoning"), element("div", "thought", part.text));
  details.open = true;
  return details;
}

function drawImage(part) {
  // Any other URL would make the browser fetch an address of the model's choice.
  if (!part.url.startsWith("data:image/")) return null;
  return Object.assign(new Image(), { src: part.url, alt: "Generated image" });
}

function drawFacts(message) {
  const steps = stepsOf(message);
  const tokens = (key) => steps.reduce((sum, step) => sum + (step.usage?.[key] ?? 0), 0);
  const model = steps.findLast((step) => step.model)?.model;
  const usage = tokens("total_tokens") && `${tokens("input_tokens")} tokens in, ${tokens("output_tokens")} out`;
  return element("div", "facts", [model, usage].filter(Boolean).join(" · "));
}

export class Answer {
  node = element("section", "answer");
  #markdowns = []; // One for each text part, in order.
  #message;
  #status;

  // `state` says in words how the answer is going or how it ended, and `failure` what went wrong.
  draw(message, { state = "", failure = "", isOver = true, wasStopped = false } = {}) {
    this.#message = message;
    this.#status = { state, failure, isOver, wasStopped };
    this.#textParts().forEach((part, at) => {
      this.#markdowns[at] ??= new Markdown(() => this.#redraw());
      this.#markdowns[at].render(part.text);
    });
    this.#redraw();
  }

  #textParts() {
    return this.#message.parts.filter((part) => part.type === "text");
  }

  #redraw() {
    const { state, failure, isOver } = this.#status;
    const parts = this.#message.parts.map((part, at) => this.#drawPart(part, at));
    const fresh = element(
      "section",
      "",
      element("div", "body", ...parts.filter(Boolean)),
      drawSources(sourcesOf(this.#message)),
      element("div", isOver ? "status ending" : "status busy", state),
      element("div", "failure", failure),
      drawFacts(this.#message),
    );
    this.node.ariaBusy = String(!isOver); // A screen reader waits for the whole answer.
    keepAtEnd(() => patch(this.node, fresh));
  }

  #drawPart(part, at) {
    if (isStepStart(part)) return this.#drawStepStart(at);
    if (part.type === "text") return this.#drawText(part);
    if (part.type === "reasoning") return drawReasoning(part);
    if (part.type === "file") return drawImage(part);
    if (part.type.startsWith("tool-")) return this.#drawTool(part, at);
    return null;
  }

  #drawStepStart(at) {
    const earlierSteps = this.#message.parts.slice(0, at).filter(isStepStart).length;
    const isFilled = at < this.#message.parts.length - 1;
    return earlierSteps && isFilled ? element("div", "step", `Step ${earlierSteps + 1}`) : null;
  }

  #drawText(part) {
    const markdown = this.#markdowns[this.#textParts().indexOf(part)];
    const citations = stepsOf(this.#message).flatMap((step) => step.citations ?? []);
    const own = citations.filter((citation) => citation.part === part.providerMetadata.blockfold.part);
    const node = markdown.toElement();
    // The rendering can lag behind the text, and a mark would then stand too early.
    const rendered = own.filter(({ end }) => end <= markdown.source.length);
    addMarks(node, markdown.source, rendered, sourcesOf(this.#message));
    return node;
  }

  #drawTool(part, at) {
    const { isOver, wasStopped } = this.#status;
    const isInLastStep = at > this.#message.parts.findLastIndex(startsFilledStep);
    return drawTool(part, { isOver, wasStopped: wasStopped && isInLastStep });
  }
}
