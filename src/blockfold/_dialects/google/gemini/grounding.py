"""Search grounding, URL context and recitations. Gemini reports them beside the parts, mostly at the end."""

from bisect import bisect_right
from collections.abc import Iterator

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.offsets import Utf8View
from blockfold._chunks import ids, make
from blockfold._chunks.fragment_types import AnyAnnotation
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_SOURCE_TOOLS = {"web": "web_search", "image": "web_search", "retrievedContext": "file_search", "maps": "google_maps"}
_SEARCH_REACH = 4096  # How many bytes around its offsets a cited text is looked for.

# For each part of the first event that is text: its block, and its offset there in bytes.
PartStarts = list[tuple[Block, int] | None]


class Grounding:
    """Gathers that metadata, and writes it as server calls and citations once the text is there."""

    def __init__(self, out: Builder, first_index: int, texts: list[Block], part_starts: PartStarts) -> None:
        """The reader goes on adding to `texts`, the answer's text blocks, and to `part_starts`."""
        self._out = out
        self._texts = texts
        self._part_starts = part_starts
        self._next_index = first_index
        self._calls = 0
        self.has_news = False
        self._chunks: list[JSON] = []
        self._chunks_written = 0
        self._seen: set[tuple[str, str]] = set()
        self._pending: dict[str, list[JSON]] = {}
        self._queries: list[str] = []
        self._extras: JSON = {}
        self.tools_in_parts: set[str] = set()  # Newer models report these as parts too.
        self._views: dict[Block, Utf8View] = {}
        self._answer = bytearray()  # All the text, as of the last citations.
        self._starts: dict[Block, int] = {}  # Where each text block starts in it.

    def read(self, candidate: JSON) -> None:
        """Hold what is new in this event until `write`."""
        self.has_news = True
        metadata = get.obj(candidate, "groundingMetadata")
        chunks = get.objs(metadata, "groundingChunks")
        # An event lists either the new sources alone, or all of them again.
        if chunks[: len(self._chunks)] == self._chunks:
            chunks = chunks[len(self._chunks) :]
        self._chunks += chunks
        for query in get.texts(metadata, "webSearchQueries") + get.texts(metadata, "retrievalQueries"):
            if self._is_new("query", query):
                self._queries.append(query)
        self._extras |= get.non_empty(
            metadata, ("groundingChunks", "groundingSupports", "webSearchQueries", "retrievalQueries")
        )
        recited = get.obj(candidate, "citationMetadata")
        for kind, entries in (
            ("supports", get.objs(metadata, "groundingSupports")),
            ("urls", get.objs(get.obj(candidate, "urlContextMetadata"), "urlMetadata")),
            ("recited", get.objs(recited, "citations") + get.objs(recited, "citationSources")),
        ):
            if new := [entry for entry in entries if self._is_new(kind, exact_json.dumps_parsed(entry))]:
                self._pending.setdefault(kind, []).extend(new)

    def _view(self, block: Block) -> Utf8View:
        if block not in self._views:
            self._views[block] = Utf8View(block.streamed)
        return self._views[block]

    def size_of(self, block: Block) -> int:
        """The bytes of a text block so far."""
        return len(self._view(block).data) if len(block.streamed) else 0

    def _is_new(self, kind: str, text: str) -> bool:
        is_new = (kind, text) not in self._seen
        self._seen.add((kind, text))
        return is_new

    def write(self) -> None:
        """Write all that has been read since the last time, as server calls, their results and citations."""
        self.has_news = False
        pending, self._pending = self._pending, {}
        queries, self._queries = self._queries, []
        extras, self._extras = self._extras, {}
        chunks, self._chunks_written = self._chunks[self._chunks_written :], len(self._chunks)
        if urls := pending.get("urls"):
            fetched = [{"url": get.text(url, "retrievedUrl"), **get.non_empty(url, ("retrievedUrl",))} for url in urls]
            failed = not any(get.text(url, "urlRetrievalStatus").endswith("SUCCESS") for url in urls)
            self._tool("web_fetch", {"urls": [page["url"] for page in fetched]}, fetched, failed, {})
        kinds = (kind for chunk in chunks for kind in chunk if kind in _SOURCE_TOOLS)
        name = _SOURCE_TOOLS[next(kinds, "web")]
        are_the_fetched_pages = urls and name == "web_search"
        if queries or (chunks and not are_the_fetched_pages):
            self._tool(name, make.search_arguments({"queries": queries}), list(map(_source, chunks)), False, extras)
        else:
            self._out.answer.add_metadata(extras)
        self._cite([*self._supports(pending.get("supports", [])), *map(_recitation, pending.get("recited", []))])

    def _tool(self, name: str, args: JSON, output: list[JSON], failed: bool, extras: JSON) -> None:
        if name in self.tools_in_parts:
            self._out.answer.add_metadata(extras | {f"{name}_sources": output})
            return
        self._calls += 1
        call_id = ids.derived(self._out.answer.id, self._calls, f"grounding {name}")
        self._out.put(self._next_index, make.server_call(call_id, name, exact_json.dumps_parsed(args)))
        self._out.put(self._next_index + 1, make.server_result(call_id, output, failed, extras=extras))
        self._next_index += 2

    def _supports(self, supports: list[JSON]) -> Iterator[tuple[JSON, AnyAnnotation]]:
        for support in supports:
            segment, scores = get.obj(support, "segment"), support.get("confidenceScores")
            for position, number in enumerate(get.integers(support, "groundingChunkIndices")):
                source = _source(self._chunks[number]) if 0 <= number < len(self._chunks) else {}
                score = scores[position] if isinstance(scores, list) and position < len(scores) else None
                extras = get.non_empty({"grounding_chunk_index": number, "confidence_score": score})
                cited = get.text(segment, "text")
                url, title = source.get("url", ""), source.get("title", "")
                yield segment, make.citation(url=url, title=title, cited_text=cited, extras=extras)

    def _cite(self, cited: list[tuple[JSON, AnyAnnotation]]) -> None:
        if not cited:
            return
        if not self._texts:
            self._out.answer.add_metadata({"citations": [citation for _, citation in cited]})
            return
        for block in self._texts[max(len(self._starts) - 1, 0) :]:  # Only the last one can have grown.
            base = self._starts.setdefault(block, len(self._answer))
            self._answer += self._view(block).data[len(self._answer) - base :]
        for segment, citation in cited:
            start, end = self._locate(segment)
            block = self._texts[max(bisect_right(self._texts, start, key=self._starts.__getitem__) - 1, 0)]
            view, base = self._view(block), self._starts[block]
            if "endIndex" in segment:
                citation |= {"start_index": view.characters(start - base), "end_index": view.characters(end - base)}
            self._out.update(block, annotations=[citation])

    def _locate(self, segment: JSON) -> tuple[int, int]:
        """A body's offsets count from the start of a part, and a stream's from the start of the answer."""
        answer, block_starts = self._answer, self._starts
        start, end = get.count(segment, "startIndex"), get.count(segment, "endIndex")
        part, quoted = get.integer(segment, "partIndex"), exact_json.mend(get.text(segment, "text")).encode()
        place = self._part_starts[part] if part is not None and 0 <= part < len(self._part_starts) else None
        shift = block_starts.get(place[0], 0) + place[1] if place else 0
        if not quoted:
            return start + shift, end + shift
        # The quoted text decides. Offsets have been seen to count from the part, the answer and the last block.
        for base in (shift, 0, block_starts[self._texts[-1]]):
            if 0 <= start + base <= len(answer) and answer.startswith(quoted, start + base):
                return start + base, start + base + len(quoted)
        near = min(max(start + shift, 0), len(answer))
        found = answer.find(quoted, max(near - _SEARCH_REACH, 0), near + _SEARCH_REACH + len(quoted))
        if found < 0:
            return start + shift, end + shift
        return found, found + len(quoted)


def _source(chunk: JSON) -> JSON:
    fields = next((get.obj(chunk, kind) for kind in _SOURCE_TOOLS if chunk.get(kind)), chunk)
    named = {"url": get.text(fields, "uri") or get.text(fields, "sourceUri"), "title": get.text(fields, "title")}
    return get.non_empty(named) | get.non_empty(fields, ("uri", "url", "title"))


def _recitation(entry: JSON) -> tuple[JSON, AnyAnnotation]:
    extras = get.non_empty(entry, ("uri", "title", "startIndex", "endIndex"))
    return get.only(entry, "startIndex", "endIndex"), make.citation(
        url=get.text(entry, "uri"), title=get.text(entry, "title"), extras=extras
    )
