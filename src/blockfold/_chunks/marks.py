"""The marks that blockfold puts into what it writes, and looks for in what it reads."""

CARRIED = "blockfold"  # The field in which a block rides that the format's plain schema has no place for.
OWN_KEY = "blockfold"  # In a message's metadata: all that blockfold itself records there.
UPSTREAMS_KEY = "upstream_blockfold"  # Where a provider's own field of that name goes.
DECLARED = "declared_as"  # In a call's extras: the namespace and the kind that the client's request gave its tool.
MADE_UP = "_bf_"  # In an id that an encoder had to make up.
SEAL_MARK = "__bf1"  # A seal starts with it. The digit is the seal's version.
_OWN_SEAL_MARK = f"{SEAL_MARK}n"  # For an answer that went out in its own dialect.
_OTHER_SEAL_MARK = f"{SEAL_MARK}x"


def is_made_up(item_id: object) -> bool:
    """Whether blockfold has made up this item id for a client. Such an id must never go to a provider."""
    return isinstance(item_id, str) and MADE_UP in item_id


def seal_mark(is_native: bool) -> str:
    return _OWN_SEAL_MARK if is_native else _OTHER_SEAL_MARK


def unsealed(call_id: str, seals: list[str]) -> str:
    """The id alone. Its seal, if it has one, is added to `seals`."""
    own_id, mark, rest = call_id.partition(SEAL_MARK)
    if mark:
        seals.append(mark + rest)
    return own_id


def without_own_seal(call_id: str) -> str:
    """A call's id without the seal of an answer in its own dialect, whose fields the reader keeps anyway."""
    return call_id.partition(_OWN_SEAL_MARK)[0]
