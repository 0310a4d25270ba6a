"""The examples of sessions, run as users run them. Each starts its own made-up server on loopback."""

import subprocess
import sys
import wave

from tests.helpers import ROOT


def lines_of(example, *arguments):
    command = [sys.executable, "-m", f"examples.sessions.{example}", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return [line.strip() for line in done.stdout.splitlines()]


def test_the_tool_loop_sends_both_results_back():
    assert lines_of("tool_loop")[-1] == "Sunny in Paris. Sunny in Tokyo."


def test_the_captions_mark_an_interruption_and_all_sound_is_saved(tmp_path):
    path = str(tmp_path / "answers.wav")
    lines = lines_of("captions", path)
    assert lines[:2] == ["Low tide in Oban is [interrupted]", "In Brest it is at noon."]
    assert [line.partition(":")[0] for line in lines[-4:]] == ["user", "assistant"] * 2
    with wave.open(path) as recording:
        assert recording.getnframes() / recording.getframerate() == 1.1  # A tenth of a second for each word.
