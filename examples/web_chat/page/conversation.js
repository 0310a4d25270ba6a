// Keeps the page's turns the same as the server's, whichever tab asked.
import { element } from "./dom.js";
import { keepAtEnd } from "./scroll.js";
import { get, post } from "./server.js";
import { Turn } from "./turn.js";

// A stream of news would hold a connection in every tab, and over HTTP/1.1 a browser allows a server only six.
const POLL_MS = 1000;
const GONE =
  "The server no longer has the earlier conversation: it keeps chats only while it runs. The model starts afresh here.";

export class Conversation {
  isReachable = true;
  #node;
  #onChange;
  #id;
  #url;
  #turns = [];
  #expectsTurns;
  #lastSync = Promise.resolve();

  constructor(node, onChange) {
    this.#node = node;
    this.#onChange = onChange;
    // The address names a chat once it has a turn, so that a reload or another tab opens the same one.
    const named = new URLSearchParams(location.search).get("chat");
    this.#expectsTurns = Boolean(named);
    this.#id = encodeURIComponent(named || crypto.randomUUID());
    this.#url = `/chats/${this.#id}/turns`;
  }

  get lastTurn() {
    return this.#turns.at(-1);
  }

  get runningTurn() {
    const last = this.lastTurn;
    return last && !last.isOver ? last : null;
  }

  async ask(question) {
    await post(this.#url, { question });
    this.#nameInAddress();
  }

  async keepInSync() {
    document.addEventListener("visibilitychange", () => this.sync()); // A hidden tab's timers run late.
    for (;;) {
      await this.sync();
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  // One at a time, so that an old reply cannot undo a newer one.
  sync() {
    this.#lastSync = this.#lastSync.then(async () => {
      try {
        await this.#catchUp();
        this.isReachable = true;
      } catch (error) {
        console.warn(error);
        this.isReachable = false;
      }
      this.#onChange();
    });
    return this.#lastSync;
  }

  async #catchUp() {
    const ids = await get(this.#url);
    if (this.#isGone(ids)) this.#startAfresh();
    this.#expectsTurns = false;
    for (const id of ids.slice(this.#turns.length)) this.#addTurn(id);
    for (const turn of this.#turns) await turn.update();
  }

  // A chat only grows, so the server has lost it if its turns do not begin with the page's.
  #isGone(ids) {
    if (this.#expectsTurns) return ids.length === 0;
    return this.#turns.some((turn, at) => turn.id !== ids[at]);
  }

  // The old turns stay on the page to be read.
  #startAfresh() {
    for (const turn of this.#turns) turn.abandon();
    this.#turns = [];
    keepAtEnd(() => this.#node.append(element("p", "gone", GONE)));
  }

  #addTurn(id) {
    const turn = new Turn(id, `${this.#url}/${id}`, () => this.sync());
    this.#turns.push(turn);
    this.#node.append(turn.node);
    this.#nameInAddress();
  }

  #nameInAddress() {
    const search = `?chat=${this.#id}`;
    if (location.search !== search) history.replaceState(null, "", search);
  }
}
