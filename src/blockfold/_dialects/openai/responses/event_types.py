"""The Responses API's event types, as rows of data."""

from blockfold._dialects.openai.responses import tools

# By the event's name: the type of the part that it speaks of.
TEXT_EVENTS = {
    "output_text": "output_text",
    "refusal": "refusal",
    "reasoning_summary_text": "summary_text",
    "reasoning_text": "reasoning_text",
    "reasoning": "reasoning_text",  # OpenRouter's name for it.
}
# By the event's name: the type of its item, and the field of its done event that holds the whole text.
ARGUMENT_EVENTS = {
    "function_call_arguments": ("function_call", "arguments"),
    "mcp_call_arguments": ("mcp_call", "arguments"),
    "custom_tool_call_input": ("custom_tool_call", "input"),
    "code_interpreter_call_code": ("code_interpreter_call", "code"),
    "apply_patch_call_operation_diff": ("apply_patch_call", "diff"),
}
# By the event's name: the status that it stands for. "done" is OpenRouter's name.
TERMINAL_EVENTS = {status: status for status in ("completed", "incomplete", "failed", "cancelled")} | {
    "done": "completed"
}
PART_EVENTS = ("content_part", "reasoning_summary_part", "reasoning_part")  # The last is vLLM's.


def is_silent(kind: str) -> bool:
    """Keep-alives, and progress events that say nothing which the item will not say when it is done."""
    subject = kind.removeprefix("response.").rpartition(".")[0]
    others = ("image_generation_call", "compaction", "shell_call_output_content", "shell_call_command")
    return (
        kind in ("keepalive", "ping")
        or subject in tools.TOOLS
        or subject in (*others, "audio", "audio.transcript", "steer")
    )
