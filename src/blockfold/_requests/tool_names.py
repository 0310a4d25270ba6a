"""The names that tools go under. They follow from the request alone, so the next request maps its history alike."""

import re
from binascii import crc32

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, extras_of
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.settings import Tool
from blockfold._json import get
from blockfold._messages.message import AlreadyRead, Message, blocks_of, origin_of

_LONGEST_STEM = 55  # With a checksum after it, a name has at most 64 characters.
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class ToolNames:
    """Makes plain functions with legal names of the tools that the target cannot take as they are."""

    def __init__(self, tools: list[Tool], dialect: str, legal: str) -> None:
        self._dialect = dialect
        self._is_legal = re.compile(legal).fullmatch
        self._sent: dict[tuple[str, str], str] = {}  # By the namespace and the name.
        self._taken = {tool.name for tool in tools if not tool.namespace and tool.is_clients}
        self.originals: dict[str, Fragment] = {}
        self.warnings: list[str] = []
        self.tools = [self._as_sent(tool) for tool in self._distinct(tools)]
        self._by_name_alone: dict[str, list[str]] = {}
        for (_, name), sent in self._sent.items():
            self._by_name_alone.setdefault(name, []).append(sent)

    def _distinct(self, tools: list[Tool]) -> list[Tool]:
        """A tool that is declared again, as a tool search does, counts once."""
        distinct: dict[object, Tool] = {}
        for tool in tools:
            first = distinct.setdefault((tool.namespace, tool.name) if tool.is_clients else id(tool), tool)
            if first.schema != tool.schema:
                self.warnings.append(f"A second tool named {tool.name!r:.100} was dropped: names must differ.")
        return list(distinct.values())

    def allowed(self, names: list[str]) -> list[str]:
        """A tool choice has no namespace, so it means each tool of that name. A server's tool keeps its name."""
        return [sent for name in dict.fromkeys(names) for sent in self._by_name_alone.get(name, [name])]

    def _as_sent(self, tool: Tool) -> Tool:
        if not tool.is_clients:
            return tool
        if tool.origin == self._dialect:  # It goes as it came.
            self._sent[tool.namespace, tool.name] = tool.name
            return tool
        name = self._sent[tool.namespace, tool.name] = self._legal_name(tool.namespace, tool.name)
        if name == tool.name and tool.kind == "function" and not tool.namespace:
            return tool
        declared = get.non_empty({"namespace": tool.namespace, "is_custom": tool.kind == "custom" or None})
        self.originals[name] = {"name": tool.name, "extras": {DECLARED: declared}} if declared else {"name": tool.name}
        schema = _FREE_TEXT if tool.kind == "custom" else tool.schema
        return tool._replace(kind="function", name=name, namespace="", schema=schema)

    def _legal_name(self, namespace: str, name: str) -> str:
        if not namespace and self._is_legal(name):
            return name
        whole = f"{namespace.rstrip('_')}__{name}" if namespace else name
        return self.unused(whole)

    def unused(self, wanted: str) -> str:
        """Claim this name. If it is illegal or taken, a checksum of it tells its stand-in from any other's."""
        name, checksum = wanted, crc32(wanted.encode(errors="replace"))
        stem = re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", wanted)[:_LONGEST_STEM]
        while name in self._taken or not self._is_legal(name):
            name = f"{stem}_{checksum:08x}"
            checksum = crc32(f"{len(self._taken)}{name}".encode())
        self._taken.add(name)
        return name

    def _sent_name(self, name: str, namespace: str) -> str:
        if (namespace, name) not in self._sent:
            namesakes = self._by_name_alone.get(name, [])
            is_clear = not namespace and len(namesakes) == 1  # Some clients do not echo a call's namespace.
            self._sent[namespace, name] = namesakes[0] if is_clear else self._legal_name(namespace, name)
        return self._sent[namespace, name]

    def with_calls_renamed(self, message: Message) -> Message:
        if message.role != "assistant":
            return message
        blocks = blocks_of(message)
        for block in blocks:  # Most calls keep their names, and have nothing that could say otherwise.
            if block["type"] in CLIENT_CALLS and not self._keeps_name(block):
                break
        else:
            return message
        is_native = origin_of(message) == self._dialect
        renamed = [self._renamed(block, is_native) if block["type"] in CLIENT_CALLS else block for block in blocks]
        if renamed == blocks:
            return message
        return message.replace(content=AlreadyRead(renamed, (renamed, None)))

    def _keeps_name(self, call: Fragment) -> bool:
        name, extras = call["name"] or "", call.get("extras", ())
        return self._sent.get(("", name)) == name and "namespace" not in extras and DECLARED not in extras

    def _renamed(self, call: Fragment, is_native: bool) -> Fragment:
        name, extras = call.get("name"), extras_of(call)
        if not name or (is_native and "namespace" in extras):
            return call
        namespace = get.optional_obj(extras, DECLARED).get("namespace") or extras.get("namespace") or ""
        sent = self._sent_name(name, str(namespace))
        return call if sent == name else call | {"name": sent}
