"""A pickled Message of version 0.1 names this module. Nothing else may import it."""

from blockfold._messages.message import Message as Message
