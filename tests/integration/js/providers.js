// A tool loop of two steps with one of the AI SDK's providers, against a gateway.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createAnthropic as createAnthropicFor6 } from "anthropic-for-ai6";

const [dialect, url, mode, sdk = "ai7"] = process.argv.slice(2);
const { generateText, jsonSchema, stepCountIs, streamText, tool } = await import(sdk);
const access = { baseURL: `${url}/v1`, apiKey: "dummy" };
const models = {
  "openai-chat": () => createOpenAI(access).chat("m"),
  "openai-responses": () => createOpenAI(access).responses("m"),
  anthropic: () => (sdk === "ai6" ? createAnthropicFor6 : createAnthropic)(access)("m"),
};
const inputSchema = jsonSchema({ type: "object", properties: { port: { type: "string" } } });
const result = await (mode === "stream" ? streamText : generateText)({
  model: models[dialect](),
  prompt: "When?",
  tools: { tide: tool({ inputSchema, execute: async ({ port }) => `Noon in ${port}.` }) },
  stopWhen: stepCountIs(3),
  maxRetries: 0,
  maxOutputTokens: 50,
  providerOptions: { openai: { store: false } }, // Otherwise it refers to items that the server would have to keep.
});
console.log(JSON.stringify(await result.text));
