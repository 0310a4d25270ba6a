// A question and its answer. An answer that is over comes as a stored message, and one that runs as a stream.
import { element } from "./dom.js";
import { addEvent, emptyMessage, sizeOf } from "./message.js";
import { keepAtEnd } from "./scroll.js";
import { get, post } from "./server.js";
import { Answer } from "./view.js";

const LAST_EVENTS = ["finish", "abort", "error"];
const WRITING = { state: "Writing…", isOver: false };
const WAITING = { state: "Waiting for the server…", isOver: false };
const LOST = { state: "Cut off: the server lost this answer" };

export class Turn {
  node = element("article", "turn");
  isOver = false;
  question = null;
  #url;
  #onStreamEnd;
  #answer = new Answer();
  #message = emptyMessage();
  #events = null;

  constructor(id, url, onStreamEnd) {
    this.id = id;
    this.#url = url;
    this.#onStreamEnd = onStreamEnd;
  }

  // Fetches what the page lacks: the question, the ending, or a stream in place of one that broke.
  async update() {
    if (this.isOver || this.#events) return;
    const { question, answer, ending } = await get(this.#url);
    this.question = question;
    if (!this.node.hasChildNodes()) {
      keepAtEnd(() => this.node.append(element("div", "question", question), this.#answer.node));
    }
    if (ending) this.#end(answer ?? emptyMessage(), ending);
    else this.#follow();
  }

  stop() {
    return post(`${this.#url}/stop`);
  }

  // The server no longer has this turn, so what the page shows is all there will be.
  abandon() {
    if (!this.isOver) this.#end(this.#message, LOST);
  }

  #end(message, ending) {
    this.#closeStream();
    this.isOver = true;
    this.#answer.draw(message, ending);
  }

  #follow() {
    const message = emptyMessage();
    this.#answer.draw(this.#message, WRITING);
    this.#events = new EventSource(`${this.#url}/events`);
    this.#events.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      addEvent(message, event);
      // Each stream begins at the answer's start. After a reconnect, what is shown stays until it has caught up.
      if (sizeOf(message) >= sizeOf(this.#message)) this.#message = message;
      this.#answer.draw(this.#message, WRITING);
      if (LAST_EVENTS.includes(event.type)) {
        this.#closeStream();
        this.#onStreamEnd();
      }
    };
    this.#events.onerror = () => {
      this.#closeStream(); // The next update reconnects, or finds that the turn is over.
      this.#answer.draw(this.#message, WAITING);
    };
  }

  #closeStream() {
    this.#events?.close();
    this.#events = null;
  }
}
