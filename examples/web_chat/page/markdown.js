// One text part as HTML. The server renders and sanitises it, and this is the only place that parses any.
import { element } from "./dom.js";
import { post, Rejected } from "./server.js";

export class Markdown {
  source = ""; // The text that the latest rendering is of.
  #html = "";
  #wanted = "";
  #isBusy = false;
  #mustRetry = false;
  #onRendered;

  constructor(onRendered) {
    this.#onRendered = onRendered;
  }

  // One request is under way at a time, and the next takes all that has come meanwhile.
  async render(text) {
    this.#wanted = text;
    if (this.#isBusy) return;
    this.#isBusy = true;
    if (this.#mustRetry) await this.#renderWanted();
    while (this.source !== this.#wanted) await this.#renderWanted();
    this.#isBusy = false;
  }

  async #renderWanted() {
    const source = this.#wanted;
    this.#mustRetry = false;
    try {
      this.#html = await post("/markdown", { text: source });
    } catch (error) {
      this.#html = null;
      this.#mustRetry = !(error instanceof Rejected);
    }
    this.source = source;
    this.#onRendered();
  }

  // A new element for the latest rendering. It is plain text if the server was down, or the text was over its limit.
  toElement() {
    if (this.#html === null) return element("div", "text plain", this.source);
    const node = element("div", "text");
    node.innerHTML = this.#html;
    return node;
  }
}
