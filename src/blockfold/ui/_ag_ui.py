"""The AG-UI protocol."""

from blockfold._chunks.fragments import extras_of
from blockfold._chunks.types import Fragment, Note
from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.listener import Call, Part
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._page import Page
from blockfold.ui._response import frame


class AgUi(Page):
    def __init__(self, thread_id: str, run_id: str) -> None:
        super().__init__(run_id)
        self._run = {"threadId": thread_id, "runId": run_id}
        # Providers want the calls of one answer in one message, with the text that leads to them.
        self._parent_id = self._message_id("calls")

    def _message_id(self, suffix: object) -> str:
        return f"{self._run['runId']}-{suffix}"

    def start(self) -> bytes:
        return frame({"type": "RUN_STARTED", **self._run})

    def part_starts(self, part: Part) -> None:
        message_id = self._message_id(part.number)
        if part.kind == "reasoning":
            self.send({"type": "REASONING_START", "messageId": message_id})
            self.send({"type": "REASONING_MESSAGE_START", "messageId": message_id, "role": "reasoning"})
        else:
            self._parent_id = message_id
            self.send({"type": "TEXT_MESSAGE_START", "messageId": message_id, "role": "assistant"})

    def part_grows(self, part: Part, piece: str) -> None:
        kind = "REASONING" if part.kind == "reasoning" else "TEXT"
        self.send({"type": f"{kind}_MESSAGE_CONTENT", "messageId": self._message_id(part.number), "delta": piece})

    def part_ends(self, part: Part) -> None:
        kinds = ("REASONING_MESSAGE_END", "REASONING_END") if part.kind == "reasoning" else ("TEXT_MESSAGE_END",)
        self.send(*({"type": kind, "messageId": self._message_id(part.number)} for kind in kinds))

    def show_call(self, call: Call) -> None:
        self.send(
            {
                "type": "TOOL_CALL_START",
                "toolCallId": call.id,
                "toolCallName": call.name,
                "parentMessageId": self._parent_id,
            }
        )

    def call_grows(self, call: Call, piece: str) -> None:
        self.send({"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": piece})

    def show_arguments(self, call: Call, block: Fragment) -> None:
        self.send({"type": "TOOL_CALL_END", "toolCallId": call.id})
        # A front end runs every call that has no result, so one that must not run gets its error as the result.
        if "error" in block:
            self.send(self._result(call, {"error": block["error"]}))
        elif call.is_stale:
            self.send(self._result(call, {"error": "the server corrected these arguments, and the call follows again"}))
            call.id, call.is_stale = f"{call.id}_corrected", False
            self.show_call(call)
            self.call_grows(call, exact_json.dumps(block["args"]))
            self.show_arguments(call, block)

    def show_result(self, call: Call, block: Fragment) -> None:
        failed = block.get("status") == "error"
        self.send(
            self._result(
                call,
                {"error": block.get("output") or extras_of(block).get("error")} if failed else block.get("output"),
            )
        )

    def _result(self, call: Call, content: object) -> JSON:
        named = {"messageId": self._message_id(f"{call.id}-result"), "toolCallId": call.id}
        return {"type": "TOOL_CALL_RESULT", **named, "role": "tool", "content": make.arguments(content)}

    def show_citation(self, citation: Note) -> None:
        self.send({"type": "CUSTOM", "name": "citation", "value": get.rest(citation, ("extras",))})

    def show_file(self, block: Fragment) -> None:
        self.send({"type": "CUSTOM", "name": "file", "value": get.rest(block, ("extras",))})

    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes:
        if error:
            return frame({"type": "RUN_ERROR", "message": error_text, "code": type(error).__name__})
        outcome = {} if self.walker.fold.facts["complete"] else {"outcome": {"type": "cancelled"}}
        result = get.only(self.walker.fold.facts, "model", "usage", "finish_reason", "complete")
        return frame({"type": "RUN_FINISHED", **self._run, "result": result, **outcome})
