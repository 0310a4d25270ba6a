"""Live captions of a spoken conversation, with the sound saved as a WAV file. The server is made up: it needs no key.

python -m examples.sessions.captions answers.wav
"""

import argparse
import asyncio
import wave
from base64 import b64decode

from blockfold import Session
from examples.sessions import made_up


async def show_and_save(answer, recording):
    async for chunk in answer:
        print(chunk.text, end="", flush=True)
        for fragment in chunk.content_blocks:
            if fragment["type"] == "audio":
                recording.writeframes(b64decode(fragment.get("base64", "")))
    print("" if answer.message.complete else "[interrupted]")


async def main(path):
    with wave.open(path, "wb") as recording:
        # Gemini Live and, by default, OpenAI Realtime send this. An audio block's mime_type has the rate.
        recording.setnchannels(1)
        recording.setsampwidth(2)
        recording.setframerate(24_000)
        async with made_up.connection_to(made_up.voice_server) as connection, Session(connection) as session:
            async for answer in session:
                await show_and_save(answer, recording)
    print(f"\nThe sound is in {path}. The conversation was:")
    for message in session.messages:
        print(f"{message.role}: {message.text.strip()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="the WAV file to write")
    asyncio.run(main(parser.parse_args().path))
