// One text part as HTML. The server renders and sanitises it, and this is the only place that parses any.
import { element } from "./dom.js";
import { post, Rejected } from "./server.js";

const RETRY_MS = 1000;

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
    while (this.source !== this.#wanted || this.#mustRetry) {
      await this.#renderWanted();
      // An answer that is over is not drawn again, so nothing else would ask once the server is back.
      if (this.#mustRetry) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isBusy = false;
  }

  async #renderWanted() {
    const source = this.#wanted;
    this.#mustRetry = false;
    try {
      this.#html = await post("/markdown", { text: source });
    } catch (error) {
      this.#mustRetry = !(error instanceof Rejected);
      if (this.#mustRetry && this.#html) return; // The server is down, and what it last rendered stays.
      this.#html = null;
    }
    this.source = source;
    this.#onRendered();
  }

  // A new element for the latest rendering. It is plain text if the server has rendered none, or refuses the text.
  toElement() {
    if (this.#html === null) return element("div", "text plain", this.source);
    const node = element("div", "text");
    node.innerHTML = this.#html;
    return node;
  }
}
