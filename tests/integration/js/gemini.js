// Gives the reads on standard input to the version of Google's SDK that gemini-cli ships, and prints how it ends.
import { json } from "node:stream/consumers";
import { GoogleGenAI } from "@google/genai";

const reads = await json(process.stdin);
globalThis.fetch = async () => new Response(ReadableStream.from(reads.map((read) => new TextEncoder().encode(read))));
const { models } = new GoogleGenAI({ apiKey: "dummy", httpOptions: { baseUrl: "http://127.0.0.1" } });
const seen = { text: "" };
try {
  for await (const event of await models.generateContentStream({ model: "m", contents: "When?" })) seen.text += event.text;
} catch (error) {
  seen.failure = error.status ?? "unnamed";
}
console.log(JSON.stringify(seen));
