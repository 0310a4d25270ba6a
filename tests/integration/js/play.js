// Plays ready-made responses to a real client, and prints what it has posted and what it then holds.
// The job on standard input is {client, messages, responses, actions}.
import { json } from "node:stream/consumers";

const job = await json(process.stdin);
const posts = [];
const errors = [];

async function fetch(_, request) {
  posts.push(JSON.parse(request.body));
  const body = job.responses[posts.length - 1] ?? "";
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

async function withAgUi() {
  const { HttpAgent } = await import("@ag-ui/client");
  const agent = new HttpAgent({ url: "/", threadId: "t", initialMessages: job.messages, fetch });
  for (const [number, action] of job.actions.entries()) {
    if (action.say) agent.addMessage({ id: `said-${number}`, role: "user", content: action.say });
    await agent.runAgent({ resume: action.resume }).catch((error) => errors.push(String(error)));
  }
  return { messages: agent.messages, interrupts: agent.pendingInterrupts };
}

async function withAiSdk() {
  const ai = await import(job.client);
  const state = {
    status: "ready",
    messages: job.messages ?? [],
    snapshot: (thing) => structuredClone(thing),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
  };
  const goesOn = [ai.lastAssistantMessageIsCompleteWithToolCalls, ai.lastAssistantMessageIsCompleteWithApprovalResponses];
  const chat = new (class extends ai.AbstractChat {})({
    state,
    transport: new ai.DefaultChatTransport({ fetch }),
    onError: (error) => errors.push(String(error)),
    sendAutomaticallyWhen: (held) => posts.length <= job.responses.length && goesOn.some((rule) => rule(held)),
  });
  for (const action of job.actions) {
    if (action.say) await chat.sendMessage({ text: action.say });
    if (action.approval) await chat.addToolApprovalResponse(action.approval);
    do await new Promise((resume) => setTimeout(resume, 20));
    while (!["ready", "error"].includes(state.status));
  }
  return { messages: state.messages };
}

const held = await (job.client === "ag-ui" ? withAgUi() : withAiSdk());
console.log(JSON.stringify({ ...held, posts, errors }));
