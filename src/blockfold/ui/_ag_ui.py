"""The AG-UI protocol."""

from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._parts import Call, Events, Parts
from blockfold.ui._response import frame


class AgUi(Parts):
    def __init__(self, thread_id: str, run_id: str) -> None:
        super().__init__(run_id)
        self._run = {"threadId": thread_id, "runId": run_id}
        # Providers want the calls of one answer in one message, with the text that leads to them.
        self._parent_id = self._message_id("calls")

    def _message_id(self, suffix: object) -> str:
        return f"{self._run['runId']}-{suffix}"

    def start(self) -> bytes:
        return frame({"type": "RUN_STARTED", **self._run})

    def prose(self, kind: str, step: str, number: int, piece: str = "") -> Events:
        named = {"messageId": self._message_id(number)}
        prefix, role = ("TEXT_MESSAGE", "assistant") if kind == "text" else ("REASONING_MESSAGE", "reasoning")
        if step == "delta":
            yield {"type": f"{prefix}_CONTENT", **named, "delta": piece}
        elif step == "start":
            if kind == "text":
                self._parent_id = named["messageId"]
            else:
                yield {"type": "REASONING_START", **named}
            yield {"type": f"{prefix}_START", **named, "role": role}
        else:
            yield {"type": f"{prefix}_END", **named}
            if kind == "reasoning":
                yield {"type": "REASONING_END", **named}

    def call_start(self, call: Call) -> Events:
        yield {
            "type": "TOOL_CALL_START",
            "toolCallId": call.id,
            "toolCallName": call.name,
            "parentMessageId": self._parent_id,
        }

    def call_delta(self, call: Call, piece: str) -> Events:
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": piece}

    def call_end(self, call: Call, block: JSON) -> Events:
        yield {"type": "TOOL_CALL_END", "toolCallId": call.id}
        # A front end runs every call that has no result, so one that must not run gets its error as the result.
        if "error" in block:
            yield self._result(call, {"error": block["error"]})
        elif call.is_stale:
            yield self._result(call, {"error": "the server corrected these arguments, and the call follows again"})
            call.id, call.is_stale = f"{call.id}_corrected", False
            yield from self.call_start(call)
            yield from self.call_delta(call, exact_json.dumps(block["args"]))
            yield from self.call_end(call, block)

    def result(self, call: Call, block: JSON) -> Events:
        failed = block.get("status") == "error"
        yield self._result(
            call,
            {"error": block.get("output") or block.get("extras", {}).get("error")} if failed else block.get("output"),
        )

    def _result(self, call: Call, content: object) -> JSON:
        named = {"messageId": self._message_id(f"{call.id}-result"), "toolCallId": call.id}
        return {"type": "TOOL_CALL_RESULT", **named, "role": "tool", "content": make.arguments(content)}

    def citation(self, citation: JSON) -> Events:
        yield {"type": "CUSTOM", "name": "citation", "value": get.rest(citation, ("extras",))}

    def file(self, block: JSON) -> Events:
        yield {"type": "CUSTOM", "name": "file", "value": get.rest(block, ("extras",))}

    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes:
        if error:
            return frame({"type": "RUN_ERROR", "message": error_text, "code": type(error).__name__})
        outcome = {} if self.fold.fields["complete"] else {"outcome": {"type": "cancelled"}}
        result = get.only(self.fold.fields, "model", "usage", "finish_reason", "complete")
        return frame({"type": "RUN_FINISHED", **self._run, "result": result, **outcome})
