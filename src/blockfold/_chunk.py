"""A pickled Chunk of version 0.1 names this module. Nothing else may import it."""

from blockfold._messages.chunk import Chunk as Chunk
from blockfold._messages.chunk import delta as delta
