"""Open models' markup as standard blocks.

    families (data) --> syntax --> answer (prose, reasoning, code) --> calls --> json_calls, tags or literals

Each reader is a generator that yields when it needs more text, so it is written as if the text were all there.
"""
