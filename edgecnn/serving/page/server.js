// The panel, answered by the server that it came from.
import { describe, Panel } from "./panel.js";

// Longer than the server's own timeout, which gives a better reason.
const PATIENCE_SECONDS = 40;
const NOT_OURS = "The reply did not come from edgecnn. A proxy may want you to sign in: reload the page.";

async function request(url, { body, signal = new AbortController().signal } = {}) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * PATIENCE_SECONDS);
  let response, text;
  try {
    const method = body ? "POST" : "GET";
    response = await fetch(url, { method, body, signal: AbortSignal.any([signal, patience.signal]) });
    text = await response.text();
  } catch {
    const how = patience.signal.aborted ? ` in ${PATIENCE_SECONDS} seconds` : "";
    throw new Error(`The server did not answer${how}. Check that it is still running.`);
  } finally {
    clearTimeout(timer);
  }
  const content = parsed(text);
  if (!response.ok) throw new Error(typeof content?.detail === "string" ? content.detail : refusal(response.status));
  if (!content?.top && !content?.labels) throw new Error(NOT_OURS);
  return content;
}

// A proxy answers in HTML, or in JSON of its own.
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function refusal(status) {
  const cause = status === 413 ? "The picture is too large for the server or its proxy" : "The request failed";
  return `${cause} (HTTP ${status}).`;
}

await new Panel(document.querySelector("main")).open(async () => {
  const card = await request("health");
  document.querySelector("#model").textContent = `${describe(card)}, on ${card.provider}`;
  return { card, classify: (body, signal) => request("predict?top_k=10&show=true", { body, signal }) };
});
