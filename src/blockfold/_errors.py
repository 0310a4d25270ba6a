"""A pickled error of version 0.1 names this module. Nothing else may import it."""

from blockfold._messages.errors import *  # noqa: F403
