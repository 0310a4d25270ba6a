"""Google's Interactions API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.gemini_interactions import blocks, history, stream

DIALECT = Dialect(
    "gemini-interactions",
    stream.GeminiInteractions,
    history.build,
    blocks.read_stored,
    blocks.read_result,
    keeps_history=True,
    checks_own_calls=True,
)
