"""Open models' markup as standard blocks.

    families (data) --> syntax --> parser (prose, reasoning, code) --> calls --> json_calls, tags or literals

A model's slips are read apart from that: `heads` finds those round a call, and `mending` those in its arguments.

Each reader is a generator that yields when it needs more text, so it is written as if the text were all there.
"""
