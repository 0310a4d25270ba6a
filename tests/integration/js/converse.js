// Holds a conversation with a real client, and prints the messages that it ends with.
import { HttpAgent } from "@ag-ui/client";

const [client, url] = process.argv.slice(2);
const IMAGE = { mediaType: "image/png", data: "QUJD" };

async function withAiSdk(name) {
  const ai = await import(name);
  class Chat extends ai.AbstractChat {} // What `useChat` wraps, without React.
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => (state.messages = [...state.messages, message]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (at, message) => (state.messages = state.messages.with(at, message)),
    snapshot: (thing) => structuredClone(thing),
  };
  const errors = [];
  const chat = new Chat({ state, transport: new ai.DefaultChatTransport({ api: url }), onError: (error) => errors.push(String(error)) });
  const last = (wanted) => chat.lastMessage.parts.find((part) => part.state === wanted);
  const file = { type: "file", mediaType: IMAGE.mediaType, url: `data:${IMAGE.mediaType};base64,${IMAGE.data}` };
  await chat.sendMessage({ text: "First", files: [file] });
  await chat.sendMessage({ text: "Second" });
  await chat.addToolOutput({ tool: "in_browser", toolCallId: last("input-available").toolCallId, output: { city: "Brest" } });
  await chat.addToolApprovalResponse({ id: last("approval-requested").approval.id, approved: true });
  await chat.sendMessage();
  await chat.sendMessage({ text: "Third" });
  await chat.regenerate();
  await chat.sendMessage({ text: "Edited", messageId: chat.messages.at(-2).id });
  return { errors, messages: chat.messages };
}

async function withAgUi() {
  const agent = new HttpAgent({ url, threadId: "t" });
  const image = { type: "image", source: { type: "data", value: IMAGE.data, mimeType: IMAGE.mediaType } };
  agent.addMessage({ id: "u1", role: "user", content: [image, { type: "text", text: "First" }] });
  await agent.runAgent();
  agent.addMessage({ id: "u2", role: "user", content: "Second" });
  await agent.runAgent();
  for (const call of agent.messages.at(-1).toolCalls) {
    agent.addMessage({ id: call.id + "-own", role: "tool", toolCallId: call.id, content: '{"city":"Brest"}' });
  }
  await agent.runAgent();
  return { errors: [], messages: agent.messages };
}

console.log(JSON.stringify(await (client === "ag-ui" ? withAgUi() : withAiSdk(client))));
