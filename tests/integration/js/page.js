// A page with a real client, worked from outside. Each line of standard input is [action, ...arguments], and each
// is answered by a line with what the page then holds. An action is only begun: `settle` waits for its end.
import { createInterface } from "node:readline";

const [client, url, stored] = process.argv.slice(2);
const errors = [];
const pending = [];
const pause = () => new Promise((resume) => setTimeout(resume, 5));

async function withAiSdk() {
  const ai = await import(client);
  const state = {
    status: "ready",
    messages: JSON.parse(stored),
    snapshot: (thing) => structuredClone(thing),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
  };
  const transport = new ai.DefaultChatTransport({ api: url });
  const chat = new (class extends ai.AbstractChat {})({ id: "chat", state, transport, onError: (error) => errors.push(String(error)) });
  const parts = () => chat.lastMessage.parts;
  const asked = () => parts().filter((part) => part.state === "approval-requested");
  return {
    messages: () => state.messages,
    asked: () => (state.messages.length ? asked().map((part) => part.type.slice("tool-".length)) : []),
    say: (text) => chat.sendMessage({ text }),
    edit: (text) => chat.sendMessage({ text, messageId: state.messages.findLast(({ role }) => role === "user").id }),
    regenerate: () => chat.regenerate(),
    resume: () => chat.resumeStream(),
    stop: () => chat.stop(),
    async approve(approved = true) {
      for (const part of asked()) await chat.addToolApprovalResponse({ id: part.approval.id, approved });
      await chat.sendMessage();
    },
    async give(tool, output) {
      const { toolCallId } = parts().findLast((part) => part.type === `tool-${tool}`);
      await chat.addToolOutput({ tool, toolCallId, output });
      await chat.sendMessage();
    },
  };
}

async function withAgUi() {
  const { HttpAgent } = await import("@ag-ui/client");
  const agent = new HttpAgent({ url, threadId: "chat", initialMessages: JSON.parse(stored) });
  agent.subscribe({ onRunErrorEvent: ({ event }) => void errors.push(event.message) });
  const calls = () => agent.messages.flatMap((message) => message.toolCalls ?? []);
  let reloaded = agent.messages.flatMap((message) => message.metadata?.interrupts ?? []);
  const asked = () => [...reloaded, ...agent.pendingInterrupts];
  const run = (options) => ((reloaded = []), agent.runAgent(options));
  const askAgain = (changes) => {
    const at = agent.messages.findLastIndex(({ role }) => role === "user");
    agent.setMessages([...agent.messages.slice(0, at), { ...agent.messages[at], ...changes }]);
    return run();
  };
  const answers = (approved) => asked().map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } }));
  return {
    messages: () => agent.messages,
    asked: () => asked().map(({ toolCallId }) => calls().find(({ id }) => id === toolCallId).function.name),
    say: (content) => (agent.addMessage({ id: crypto.randomUUID(), role: "user", content }), run()),
    edit: (content) => askAgain({ content }),
    regenerate: () => askAgain({}),
    resume: () => run({ forwardedProps: { reconnect: true } }),
    approve: (approved = true) => run({ resume: answers(approved) }),
  };
}

const page = await (client === "ag-ui" ? withAgUi() : withAiSdk());
for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...given] = JSON.parse(line);
  if (action === "settle") {
    await Promise.all(pending.splice(0));
  } else if (action === "until") {
    const deadline = Date.now() + 20_000;
    while (!JSON.stringify(page.messages()).includes(given[0]) && !errors.length) {
      if (Date.now() > deadline) errors.push(`the page never showed ${given[0]}`);
      await pause();
    }
  } else {
    pending.push(page[action](...given).catch((error) => errors.push(String(error))));
  }
  console.log(JSON.stringify({ messages: page.messages(), asked: page.asked(), errors: errors.splice(0) }));
}
process.exit();
