// Reads each URL on standard input with a real client, and prints the final messages that the client built.
import { HttpAgent } from "@ag-ui/client";
import { json } from "node:stream/consumers";

async function withAiSdk(url, name) {
  const { DefaultChatTransport, readUIMessageStream } = await import(name);
  const stream = await new DefaultChatTransport({ api: url }).sendMessages({ chatId: "c", messages: [], trigger: "submit-message" });
  const outcome = {};
  try {
    for await (const message of readUIMessageStream({ stream, terminateOnError: true })) outcome.message = message;
  } catch (error) {
    outcome.error = error.message;
  }
  return outcome;
}

async function withAgUi(url) {
  const agent = new HttpAgent({ url, threadId: "t" });
  const outcome = { custom: [] };
  const subscriber = {
    onRunErrorEvent: ({ event }) => void (outcome.error = event.message),
    onRunFinishedEvent: ({ event }) => void (outcome.result = event.result),
    onCustomEvent: ({ event }) => void outcome.custom.push(event),
  };
  await agent.runAgent({ runId: "r" }, subscriber).catch((error) => (outcome.error ??= `client: ${error.message}`));
  return { ...outcome, messages: agent.messages };
}

const client = process.argv[2];
const outcomes = [];
for (const url of await json(process.stdin)) outcomes.push(await (client === "ag-ui" ? withAgUi(url) : withAiSdk(url, client)));
console.log(JSON.stringify(outcomes));
