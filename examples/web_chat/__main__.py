"""A chat page with a tool, Stop, and a reload that carries on. The server keeps each chat for as long as it runs.

python -m examples.web_chat        # replays a made-up sample, with no key
python -m examples.web_chat --base-url http://localhost:11434/v1 --model qwen3
"""

import argparse
from pathlib import Path

import uvicorn

from examples import provider
from examples.web_chat import agent
from examples.web_chat.routes import make_app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--sample", type=Path, default=agent.DEMO, help="what to replay")
    parser.add_argument("--pause", type=float, default=0.07, help="seconds between replayed events")
    options = provider.parse(parser)
    if not options.sample.is_file():
        parser.error(f"--sample names no file: {options.sample}")
    # Each open page asks for news once a second, which would fill an access log.
    uvicorn.run(make_app(options), host="127.0.0.1", port=options.port, timeout_graceful_shutdown=1, access_log=False)


if __name__ == "__main__":
    main()
