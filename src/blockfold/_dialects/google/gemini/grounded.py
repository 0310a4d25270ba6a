"""Searches and citations as the metadata that Gemini writes beside the parts. `grounding.py` reads it."""

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._contracts.encoder import Stretch, web_pages
from blockfold._json import get
from blockfold._json.exact_json import JSON

_SOURCE_KINDS = {"web_search": "web", "file_search": "retrievedContext", "google_maps": "maps"}


class Grounded:
    """Gathers an answer's searches and citations, which go out with its last event."""

    def __init__(self, is_native: bool) -> None:
        self._is_native = is_native
        self._entries: list[Stretch] = []
        self._metadata: JSON = {}
        self._chunks: list[JSON] = []
        self._numbers: dict[str, int] = {}  # Of the chunks, by URL.
        self._pages: list[JSON] = []
        self._supports: list[JSON] = []
        self._recited: list[JSON] = []

    def add(self, entry: Stretch) -> None:
        self._entries.append(entry)

    def fields(self) -> JSON:
        blocks = [entry.block() for entry in self._entries]
        results = {block["tool_call_id"]: block for block in blocks if block["type"] == "server_tool_result"}
        for call in blocks:
            if call["type"] == "server_tool_call":
                self._add_tool(call, results.get(call["id"] or "", {}))
        at = 0
        for block in blocks:
            if block["type"] in ("text", "refusal"):
                text = block.get("text", block.get("refusal", ""))
                for note in block.get("annotations", ()):
                    self._add_citation(note, text, at)
                at += _size(text)
        lists = get.non_empty({"groundingChunks": self._chunks, "groundingSupports": self._supports})
        fields = {"groundingMetadata": self._metadata | lists}
        fields["urlContextMetadata"] = get.non_empty({"urlMetadata": self._pages})
        fields["citationMetadata"] = get.non_empty({"citationSources": self._recited})
        return get.non_empty(fields)

    def _add_tool(self, call: Fragment, result: Fragment) -> None:
        found = get.optional_objs({"output": result.get("output")}, "output") if self._is_native else web_pages(result)
        if self._is_native and call["name"] == "web_fetch":
            self._pages += [{"retrievedUrl": page.get("url"), **get.non_empty(page, ("url",))} for page in found]
        elif call["name"] == "web_search" or (self._is_native and call["name"] in _SOURCE_KINDS):
            queries = get.listed(call["args"], "queries") or get.listed(call["args"], "query")
            key = "retrievalQueries" if call["name"] == "file_search" else "webSearchQueries"
            self._metadata |= get.non_empty({key: [*self._metadata.get(key, ()), *map(str, queries)]})
            self._metadata |= extras_of(result) if self._is_native else {}
            for page in found:
                self._add_chunk(page, _SOURCE_KINDS[call["name"] or ""])

    def _add_chunk(self, page: JSON, kind: str = "web") -> None:
        own = get.non_empty(page, ("url",)) if self._is_native else get.only(page, "title")
        self._numbers.setdefault(page.get("url", ""), len(self._chunks))
        self._chunks.append({kind: get.non_empty({"uri": page.get("url")}) | own})

    def _add_citation(self, note: AnyAnnotation, text: str, at: int) -> None:
        """Gemini counts bytes, from the start of the answer."""
        start, end = note.get("start_index", 0), note.get("end_index", len(text))
        span = {"startIndex": at + _size(text[:start]), "endIndex": at + _size(text[:end])}
        extras = note.get("extras", {}) if self._is_native else {}
        if self._is_native and "grounding_chunk_index" not in extras:
            placed = span if "end_index" in note else {}
            self._recited.append(placed | get.non_empty({"uri": note.get("url"), "title": note.get("title")}) | extras)
            return
        number = extras.get("grounding_chunk_index")
        if number is None or number >= len(self._chunks):
            if "url" not in note:
                return
            if note["url"] not in self._numbers:
                self._add_chunk(get.only(note, "url", "title"))
            number = self._numbers[note["url"]]
        quoted = note.get("cited_text", "") if self._is_native else text[start:end]
        support: JSON = {"segment": span | get.non_empty({"text": quoted}), "groundingChunkIndices": [number]}
        if "confidence_score" in extras:
            support["confidenceScores"] = [extras["confidence_score"]]
        self._supports.append(support)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
