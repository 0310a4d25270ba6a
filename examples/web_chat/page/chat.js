// The input bar: it sends a question, stops an answer, and says when the server cannot do either.
import { Conversation } from "./conversation.js";
import { goToEnd, keepAtEnd } from "./scroll.js";
import { Rejected } from "./server.js";

const UNREACHABLE = "The server cannot be reached. The page keeps trying.";

const form = document.querySelector("form");
const input = document.querySelector("input");
const send = document.querySelector("#send");
const stop = document.querySelector("#stop");
const notice = document.querySelector("#notice");
const suggestion = document.querySelector("#suggestion");
const conversation = new Conversation(document.querySelector("main"), drawBar);

let isSending = false;
let rejection = ""; // Why the server did not take the question that is in the box.
let unconfirmed = null; // A question whose reply was lost, though the server may have had it.

function clearBox(typed) {
  // The reader may have typed on while the question was under way.
  if (input.value.startsWith(typed)) input.value = input.value.slice(typed.length);
  goToEnd();
}

function noticeArrival() {
  const turn = conversation.lastTurn;
  if (!unconfirmed || turn === unconfirmed.earlierTurn || turn?.question !== unconfirmed.typed.trim()) return;
  clearBox(unconfirmed.typed);
  rejection = "";
  unconfirmed = null;
}

function drawBar() {
  noticeArrival();
  const isRunning = Boolean(conversation.runningTurn);
  const [shown, hidden] = isRunning ? [stop, send] : [send, stop];
  if (document.activeElement === hidden) input.focus(); // A hidden button would lose the focus.
  shown.hidden = false;
  hidden.hidden = true;
  const text = conversation.isReachable ? rejection : UNREACHABLE;
  if (notice.textContent !== text) keepAtEnd(() => (notice.textContent = text));
}

async function ask() {
  const typed = input.value;
  if (!typed.trim() || isSending || conversation.runningTurn) return;
  isSending = true;
  rejection = "";
  unconfirmed = null;
  const earlierTurn = conversation.lastTurn;
  try {
    await conversation.ask(typed.trim());
    clearBox(typed);
  } catch (error) {
    rejection = error instanceof Rejected ? error.message : "The question was not sent. Try again.";
    if (!(error instanceof Rejected)) unconfirmed = { typed, earlierTurn };
  }
  await conversation.sync();
  isSending = false;
}

// Send and Stop take each other's place, so the second click of a double-click would land on the other one.
const isRepeatedClick = (event) => event.detail > 1;

form.onsubmit = (event) => {
  event.preventDefault();
  ask();
};

send.onclick = (event) => {
  if (isRepeatedClick(event)) event.preventDefault();
};

stop.onclick = async (event) => {
  input.focus();
  if (isRepeatedClick(event)) return;
  await conversation.runningTurn?.stop().catch(console.warn); // The sync says what is wrong with the server.
  conversation.sync();
};

input.oninput = () => {
  rejection = "";
  drawBar();
};

suggestion.onclick = () => {
  input.value = suggestion.textContent;
  input.focus();
};

conversation.keepInSync();
