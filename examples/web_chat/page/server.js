// Requests to the page's own server.

const TIMEOUT_MS = 15_000;

// The server answered with an error status. Any other error means that it could not be reached.
export class Rejected extends Error {}

async function request(url, options) {
  const reply = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!reply.ok) throw new Rejected(await reply.text());
  return reply.json();
}

export const get = (url) => request(url, { cache: "no-store" });

export function post(url, body = {}) {
  return request(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}
