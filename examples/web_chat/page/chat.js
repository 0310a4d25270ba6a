// The page's talk with the server: open a chat, ask, follow the answer, and stop it.
import { element } from "./dom.js";
import { addEvent, emptyMessage } from "./message.js";
import { post } from "./server.js";
import { Answer } from "./view.js";

const [main, form, input, send, stop] = ["main", "form", "input", "#send", "#stop"].map((name) => document.querySelector(name));
const UNREACHABLE = "The server cannot be reached.";

// The address names the chat, so that a reload or another tab opens the same one.
const chatId = new URLSearchParams(location.search).get("chat") || crypto.randomUUID();
history.replaceState(null, "", `?chat=${encodeURIComponent(chatId)}`);
const chat = `/chats/${encodeURIComponent(chatId)}`;

function setRunning(isRunning) {
  const hadFocus = [send, stop].includes(document.activeElement);
  [send.hidden, stop.hidden] = [isRunning, !isRunning];
  if (hadFocus) input.focus(); // A button that is hidden would lose it.
}

function follow() {
  const answer = new Answer();
  let message = emptyMessage();
  main.append(answer.node);
  answer.draw(message, { state: "Writing…", isOver: false });
  setRunning(true);
  const events = new EventSource(`${chat}/turn`);
  const end = (outcome) => {
    events.close();
    answer.draw(message, outcome);
    setRunning(false);
  };
  events.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "start") message = emptyMessage(); // After a reconnect, the turn comes from its start.
    addEvent(message, event);
    if (event.type === "finish") end({});
    else if (event.type === "abort") end({ state: "Stopped" });
    else if (event.type === "error") end({ state: "Failed", failure: event.errorText });
    else answer.draw(message, { state: "Writing…", isOver: false });
  };
  events.onerror = () => {
    if (events.readyState === EventSource.CLOSED) end({ state: "Failed", failure: "The server no longer has this answer." });
    else answer.draw(message, { state: "Trying again…", failure: UNREACHABLE });
  };
  stop.onclick = () => {
    input.focus();
    post(`${chat}/stop`).catch(() => end({ state: "Failed", failure: UNREACHABLE }));
  };
}

// All but the last answer comes as stored messages. The last comes as a stream, whether it still runs or not.
async function open() {
  const messages = await (await fetch(chat)).json();
  main.replaceChildren();
  for (const message of messages) {
    if (message.role === "user") {
      main.append(element("div", "question", message.parts[0].text));
    } else {
      const answer = new Answer();
      main.append(answer.node);
      answer.draw(message);
    }
  }
  if (messages.length) follow();
  scrollTo(0, document.body.scrollHeight);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (send.hidden) return;
  setRunning(true);
  try {
    await post(chat, { question: input.value.trim() || input.placeholder });
    input.value = "";
    await open(); // Another tab may have added to the chat.
  } catch (error) {
    main.append(element("p", "failure", error instanceof TypeError ? UNREACHABLE : error.message));
    setRunning(false);
  }
};

await open().catch(() => main.append(element("p", "failure", UNREACHABLE)));
