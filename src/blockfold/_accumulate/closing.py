"""Reconciles a block with a closing event that states it whole.

What the event holds beyond the deltas is one more fragment. What contradicts them replaces them, with a warning,
unless the block has finished. An empty closing value erases nothing.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import STREAMED_KEY, streamed_text, without
from blockfold._json import exact_json


def settle(out: Builder, block: Block, whole: Fragment) -> None:
    """Reconcile a block's type, text, annotations and other fields with `whole`, which a closing event states."""
    if out.pending.needs_cleaning:
        whole = exact_json.clean(whole)
    if whole["type"] != block.kind:
        if not block.finished:
            out.answer.warn("a closing event changes the type of a block")
            out.replace(block, whole)
        return
    settle_text(out, block, streamed_text(whole))
    _settle_annotations(out, block, whole.get("annotations", []))
    out.update(block, **without(whole, "type", "annotations", STREAMED_KEY.get(block.kind, "")))


def _settle_annotations(out: Builder, block: Block, closing: list[AnyAnnotation]) -> None:
    if not closing:
        return
    sent = block.fields.get("annotations", [])
    shared = min(len(sent), len(closing))
    if sent[:shared] == closing[:shared]:
        out.update(block, annotations=closing[shared:])
    else:
        out.answer.warn("a closing event contradicts the annotations that were streamed")
        out.replace(block, block.fragment() | {"annotations": closing})


def settle_text(out: Builder, block: Block, text: str) -> None:
    """Reconcile a block's streamed text or arguments with what a closing event says they are."""
    if not text:
        return
    if out.pending.needs_cleaning:
        text = exact_json.mend(text)
    sent = str(block.streamed)
    if text == sent:
        return
    if text.startswith(sent) and not block.finished:
        block.half = ""
        out.append(block, text[len(sent) :])
    elif _are_the_same_arguments(block, text):
        return
    elif block.finished:
        out.answer.warn("a closing event contradicts a block that had finished, which was kept")
        out.calls.came_too_late(block, text)
    else:
        out.answer.warn("a closing event contradicts what was streamed, which was replaced")
        out.rewrite(block, text)


def _are_the_same_arguments(block: Block, text: str) -> bool:
    """Whether `text` parses to the arguments that a call has. Servers write them anew, with other spacing."""
    if not block.is_call or block.whole_arguments is None:
        return False
    return block.whole_arguments == exact_json.arguments_or_none(text)
