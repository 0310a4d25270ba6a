"""Messages and streams to and from LangChain's types. It needs the `langchain` extra."""

from blockfold.langchain._chunks import to_chunks, to_chunks_sync
from blockfold.langchain._messages import from_langchain, to_langchain
from blockfold.langchain._sources import from_graph, from_stream

__all__ = ["from_graph", "from_langchain", "from_stream", "to_chunks", "to_chunks_sync", "to_langchain"]
