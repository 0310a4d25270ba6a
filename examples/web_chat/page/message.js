// Adds up the AI SDK's UI message stream, as `useChat` would, so that this page needs no build step.

const TOOL_STATES = {
  "tool-input-available": "input-available",
  "tool-input-error": "output-error",
  "tool-output-available": "output-available",
  "tool-output-error": "output-error",
};

export const emptyMessage = () => ({ role: "assistant", parts: [], metadata: { steps: {} } });

// Grows as a message streams: one for each part, and one for each character of text or arguments.
export const sizeOf = ({ parts }) => parts.reduce((sum, part) => sum + 1 + (part.text ?? part.rawInput ?? "").length, 0);

export function addEvent(message, event) {
  const { parts } = message;
  const { type, id, toolCallId } = event;
  const call = () => parts.findLast((part) => part.toolCallId === toolCallId);
  if (type === "start-step") {
    parts.push({ type: "step-start" });
  } else if (type === "text-start" || type === "reasoning-start") {
    parts.push({ ...event, type: type.replace("-start", ""), text: "" });
  } else if (type === "text-delta" || type === "reasoning-delta") {
    parts.findLast((part) => part.id === id).text += event.delta;
  } else if (type === "tool-input-start") {
    parts.push({ ...event, type: `tool-${event.toolName}`, state: "input-streaming", rawInput: "" });
  } else if (type === "tool-input-delta") {
    call().rawInput += event.inputTextDelta;
  } else if (type in TOOL_STATES) {
    Object.assign(call(), event, { type: call().type, state: TOOL_STATES[type] });
  } else if (type === "data-progress") {
    const part = parts.findLast((each) => each.toolCallId?.startsWith(event.data.call));
    if (part) part.progress = event.data.text;
  } else if (type === "file" || type.startsWith("source-")) {
    parts.push(event);
  } else if (type === "message-metadata") {
    Object.assign(message.metadata.steps, event.messageMetadata.steps);
  }
}
