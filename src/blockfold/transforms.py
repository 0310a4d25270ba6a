"""Change a stream while it flows. Pass these as `transforms=` to `stream`, `stream_sync`, `Decoder` or `normalize`."""

from blockfold._transforms.descriptions import Drop, Markup, Regroup, Replace, Transform

__all__ = ["Drop", "Markup", "Regroup", "Replace", "Transform"]
