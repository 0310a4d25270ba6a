"""The Responses API's event types, as rows of data: which method of the reader takes each, and with what."""

from blockfold._dialects.openai_responses import tools

# By the event's name: the type of the part that it speaks of.
_TEXT_EVENTS = {
    "output_text": "output_text",
    "refusal": "refusal",
    "reasoning_summary_text": "summary_text",
    "reasoning_text": "reasoning_text",
    "reasoning": "reasoning_text",  # OpenRouter's name for it.
}
# By the event's name: the type of its item, and the field of its done event that holds the whole text.
_ARGUMENT_EVENTS = {
    "function_call_arguments": ("function_call", "arguments"),
    "mcp_call_arguments": ("mcp_call", "arguments"),
    "custom_tool_call_input": ("custom_tool_call", "input"),
    "code_interpreter_call_code": ("code_interpreter_call", "code"),
    "apply_patch_call_operation_diff": ("apply_patch_call", "diff"),
}
_ROWS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("created", "queued", "in_progress"), ("on_begin",)),
    **{status: ("on_terminal", status) for status in ("completed", "incomplete", "failed", "cancelled")},
    "done": ("on_terminal", "completed"),  # OpenRouter's name for it.
    "output_item.added": ("on_item_added",),
    "output_item.done": ("on_item_done",),
    **dict.fromkeys(("content_part.added", "reasoning_summary_part.added", "reasoning_part.added"), ("on_part_event",)),
    **dict.fromkeys(("content_part.done", "reasoning_summary_part.done", "reasoning_part.done"), ("on_part_event",)),
    **{f"{name}.delta": ("on_text_delta", part) for name, part in _TEXT_EVENTS.items()},
    **{f"{name}.done": ("on_text_done", part) for name, part in _TEXT_EVENTS.items()},
    "output_text.annotation.added": ("on_annotation",),
    **{f"{name}.delta": ("on_arguments_delta", kind) for name, (kind, _) in _ARGUMENT_EVENTS.items()},
    **{f"{name}.done": ("on_arguments_done", *row) for name, row in _ARGUMENT_EVENTS.items()},
    "shell_call_command.delta": ("on_arguments_delta", "shell_call"),
    "image_generation_call.partial_image": ("on_image_preview",),
    **dict.fromkeys(("audio.delta", "audio.transcript.delta"), ("on_audio_delta",)),
}
HANDLERS = {f"response.{name}": row for name, row in _ROWS.items()}


def is_silent(kind: str) -> bool:
    """Keep-alives, and progress events that say nothing which the item will not say when it is done."""
    subject = kind.removeprefix("response.").rpartition(".")[0]
    others = ("image_generation_call", "compaction", "shell_call_output_content", "shell_call_command")
    return kind in ("keepalive", "ping") or subject in tools.TOOLS or subject in (*others, "audio", "audio.transcript")
