"""The AI SDK's protocol: writing its events, and reading what `useChat` posts."""
