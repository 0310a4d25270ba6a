"""Browser protocols: a stream or a run as a server-sent event response, and what the browser posts as messages.

`vercel`, `ag_ui` and `chunks` take a `Run`, a `Subscription`, a `Broadcast`, a `Stream`, or anything that `stream`
takes. When the browser leaves, a broadcast goes on, and any other source is closed. A comment goes out after
`keepalive` seconds of silence. For a failure the browser gets a fixed sentence, and the error's own words go to the
logger `blockfold`. `error_text` words it instead.
"""

from blockfold._serving.response import EventStream
from blockfold.ui._chats import VercelChats
from blockfold.ui._protocols import (
    ag_ui,
    approved_calls,
    chunks,
    extend_history,
    from_ag_ui,
    from_vercel,
    to_ag_ui,
    to_vercel,
    vercel,
)

__all__ = [
    "EventStream",
    "VercelChats",
    "ag_ui",
    "approved_calls",
    "chunks",
    "extend_history",
    "from_ag_ui",
    "from_vercel",
    "to_ag_ui",
    "to_vercel",
    "vercel",
]
