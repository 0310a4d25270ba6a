"""A gateway that serves OpenAI's two APIs, Anthropic's and Gemini's in front of one upstream.

python -m examples.gateway        # replays a made-up sample, with no key
python -m examples.gateway --base-url http://localhost:11434/v1 --model qwen3
API_KEY=... python -m examples.gateway --base-url https://api.anthropic.com/v1 --dialect anthropic --model NAME

It checks no key, so it listens on loopback alone.
"""

import argparse
import logging

import uvicorn

from examples import provider
from examples.gateway.app import create_app

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    options = provider.parse(parser)
    logging.basicConfig(format="%(levelname)s:  %(message)s")
    uvicorn.run(create_app(options), host="127.0.0.1", port=options.port, timeout_graceful_shutdown=1)
