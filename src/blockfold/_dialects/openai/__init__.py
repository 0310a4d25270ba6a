"""OpenAI's Chat and Responses formats, and what the formats of other vendors have taken over from them."""
