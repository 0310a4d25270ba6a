import json
import os
import subprocess
import sys

import pytest

from blockfold import Chunk, Message, merge
from tests.helpers import DEMO, DONE, chat, chat_call, decode, sse, whole
from tests.made_up.sessions import TURN_COMPLETE, heard, responses, said

COMMAND = [sys.executable, "-m", "blockfold"]


def run(*arguments, data=b""):
    return subprocess.run([*COMMAND, *arguments], input=data, capture_output=True, timeout=60)


def test_the_demo_shows_every_feature_and_its_parity():
    result = run("--demo")
    assert (result.returncode, result.stderr) == (0, b"")
    for line in (
        b"[reasoning]",
        b"[server tool] web_search",
        b"[tool call] add_event",
        b"[source 2]",
        b"187 out",
        b"body: True",
    ):
        assert line in result.stdout


def test_json_and_chunks_open_as_the_message(tmp_path):
    (path := tmp_path / "capture").write_bytes(DEMO)
    assert Message.from_dict(json.loads(run("--json", path).stdout)) == whole(DEMO).message
    assert (
        merge(Chunk.from_dict(json.loads(line)) for line in run("--chunks", data=DEMO).stdout.splitlines())
        == whole(DEMO).message
    )


def test_a_failed_stream_shows_what_came_and_exits_non_zero():
    result = run(data=sse(chat(content="so far"), {"error": "boom"}))
    assert (result.returncode, result.stdout.splitlines()[0], result.stderr.strip()) == (
        1,
        b"so far",
        b"blockfold: ProviderError: boom",
    )


def test_a_missing_file_is_named():
    result = run("no-such-file")
    assert (result.returncode, b"no-such-file" in result.stderr, b"Traceback" in result.stderr) == (2, True, False)


@pytest.mark.parametrize("flags", [[], ["--json"], ["--chunks"]])
def test_nothing_from_the_server_acts_as_an_escape(flags):
    evil = "\x1b]0;x\x07\x9b2J\r\x08\u202e"
    note = {"type": "url_citation", "url_citation": {"url": evil, "title": evil}}
    events = [
        chat(content=evil, reasoning=evil, annotations=[note]) | {"model": evil},
        chat_call(evil, evil),
        {"type": evil},
    ]
    result = run(*flags, data=sse(*events, {"error": evil}, name_key=""))
    assert not set((result.stdout + result.stderr).decode().replace(os.linesep, "")) & set("\x1b\x07\x9b\r\x08\u202e")
    assert b"\\u001b" in result.stdout


def test_text_shows_before_the_input_ends_and_a_closed_pipe_is_quiet():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(sse(chat(content="live\n")))
        process.stdin.flush()
        assert process.stdout.readline().strip() == b"live"
        process.stdout.close()
        process.stdin.write(sse(chat(content="more")) + DONE)
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(("no_color", "is_dimmed"), [("", True), ("1", False)])
def test_reasoning_is_dimmed_on_a_terminal_unless_no_color_is_set(no_color, is_dimmed):
    ours, theirs = pytest.importorskip("pty").openpty()
    subprocess.run(
        COMMAND,
        input=sse(chat("stop", reasoning="hm")),
        stdout=theirs,
        env=os.environ | {"NO_COLOR": no_color},
        check=True,
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[2m" in shown, b"reasoning" in shown) == (is_dimmed, True)


def test_advice_names_the_flag():
    assert b"pass --dialect=" in run(data=sse({"a": 1})).stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no full device")
def test_a_full_disk_is_one_line_of_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(COMMAND, input=DEMO, stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


@pytest.mark.parametrize("flag", ["--json", "--chunks"])
def test_its_own_output_is_named_as_such(flag):
    assert b"blockfold's own stored format" in run(data=run(flag, data=DEMO).stdout).stderr


@pytest.mark.parametrize("target", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_it_translates_live_and_a_failure_too(target):
    command = [sys.executable, "-m", "blockfold", "--to", target.upper()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(sse(chat(content="So far\x9b")))
        process.stdin.flush()
        early = b""
        while b"So far" not in early:
            early += process.stdout.readline()
        process.stdin.close()
        data = early + process.stdout.read()
    outcome = decode(data, dialect=target)
    assert (outcome.message.text, type(outcome.error).__name__, process.returncode) == (
        "So far\x9b",
        "ProviderError",
        1,
    )
    assert "\x9b" not in data.decode()


TIDE = {"name": "tide", "input_schema": {"properties": {"days": {"type": "integer"}}}}
GLM = b"Hm.</think><tool_call>tide<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ([TIDE], "utf-8"),
        ({"model": "m", "tools": [TIDE]}, "utf-8-sig"),
        ({"toolConfig": {"tools": [{"toolSpec": TIDE}]}}, "utf-16"),
    ],
)
def test_markup_is_read_with_the_tools_in_a_file_as_editors_save_it(tmp_path, content, encoding):
    (path := tmp_path / "tools.json").write_text(json.dumps(content, indent=1), encoding, newline="\r\n")
    result = run("--dialect", "text", "--markup", "GLM", "--tools", path, "--starts-in-reasoning", "--json", data=GLM)
    message = Message.from_dict(json.loads(result.stdout))
    assert (message.reasoning, message.tool_calls[0]["args"], result.stderr) == ("Hm.", {"days": 2}, b"")


def test_markup_in_a_stream_is_shown_as_a_call_and_the_warning_names_the_flag():
    result = run("--markup", "glm", data=sse(chat("stop", content=GLM.decode())))
    assert b'[tool call] tide {"days":"2"}' in result.stdout
    assert b"no schema in --tools" in result.stderr


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (None, b"No such file"),
        (b"[{", b"not valid JSON"),
        (b"\xe9", b"not valid JSON"),
        (b'{"model": "m"}', b"a list of tool definitions"),
        (b'["tide"]', b"each a dict"),
        (b"[{}]", b"has a name"),
    ],
)
def test_a_wrong_tools_file_is_named_with_its_fault(tmp_path, content, advice):
    path = tmp_path / "tools.json"
    if content:
        path.write_bytes(content)
    result = run("--markup", "glm", "--tools", path)
    last_line = result.stderr.splitlines()[-1]
    assert (result.returncode, b"tools.json: " in last_line, advice in last_line) == (2, True, True)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--markup", "qwen"], b"qwen3-coder"),
        (["--tools", "x"], b"need --markup"),
        (["--starts-in-reasoning"], b"need"),
    ],
)
def test_wrong_markup_flags_get_advice(flags, advice):
    result = run(*flags)
    assert (result.returncode, advice in result.stderr.splitlines()[-1]) == (2, True)


@pytest.mark.parametrize("flags", [[], ["--starts-in-reasoning"]])
def test_markup_may_name_a_models_folder(tmp_path, flags):
    (tmp_path / "chat_template.jinja").write_text("<think></think><tool_call>{{ name }}<arg_key>")
    result = run("--dialect", "text", "--markup", tmp_path, *flags, "--json", data=GLM)
    assert b'"tool_call"' in result.stdout


@pytest.mark.parametrize("wrap", [lambda frame: frame, lambda frame: {"direction": "received", "data": frame}])
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff\r\n", "\r\n\r\n")])
def test_a_saved_connection_shows_its_conversation(wrap, start, line_end):
    frames = [heard("When?"), said("At noon."), TURN_COMPLETE, said("And at")]
    data = (start + line_end.join(json.dumps(wrap(frame)) for frame in frames)).encode()
    result = run(data=data)
    assert result.stdout.startswith(b"[user] When?\nAt noon.\n[gemini-live | stop")
    assert (result.returncode, b"in the middle of this response" in result.stderr) == (1, True)
    messages = [Message.from_dict(json.loads(line)) for line in run("--json", data=data).stdout.splitlines()]
    assert [message.text for message in messages] == ["When?", "At noon.", "And at"]


def test_the_lanes_of_a_saved_connection_stay_apart():
    frames = [frame for pair in zip(responses("a", "a"), responses("b", "b"), strict=True) for frame in pair]
    result = run("--json", data="\n".join(map(json.dumps, frames)).encode())
    assert [Message.from_dict(json.loads(line)).text for line in result.stdout.splitlines()] == ["a", "b"]
