"""The private parts of anyio and trio that cancellation rests on. Without them blockfold only gets more cautious."""

import anyio

from blockfold._io.backends import cancel_scope_token
from tests.helpers import on_both_backends


@on_both_backends
async def test_the_token_tells_which_cancel_scope_a_task_is_in():
    """It reads anyio's `CancelScope._parent_scope` on asyncio, and trio's `Task._cancel_status`."""
    outside = cancel_scope_token()
    with anyio.CancelScope():
        inside = cancel_scope_token()
        await anyio.sleep(0)
        assert cancel_scope_token() == inside != outside
        with anyio.CancelScope():
            assert cancel_scope_token() not in (inside, outside)
    assert cancel_scope_token() == outside
