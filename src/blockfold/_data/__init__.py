"""The lowest layer: exact JSON, typed reads of untrusted JSON, and the faults that the layers below `Message` raise."""
