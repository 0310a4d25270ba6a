"""`Markup` finds its family in a chat template and the reasoning's start in the text, and notices a wrong set-up."""

import json

import pytest

from blockfold import Decoder, normalize
from blockfold.transforms import Markup
from tests.transforms.reading import TOOLS, calls_of, facts_of, read
from tests.transforms.writers import WRITERS

OBAN, AYR = ("tide", {"port": "Oban", "days": 2}), ("tide", {"port": "Ayr"})
HERMES = WRITERS["hermes"].calls(OBAN)
GLM = WRITERS["glm"].calls(OBAN)
GLM_TEMPLATE = "{% for call in calls %}<tool_call>{{ call.name }}<arg_key>{% endfor %}"
WITH_END_TAGS = [name for name, writer in WRITERS.items() if writer.thought and "assistant" not in writer.thought]
WITH_END_TAGS.remove("inkling")


def through(markup, text):
    return normalize(text, "text", transforms=[markup])


@pytest.mark.parametrize("family", [family for family in WRITERS if family not in ("llama3", "pythonic", "minimax-m1")])
def test_a_template_that_writes_a_familys_calls_is_of_that_family(family):
    text = WRITERS[family].calls(OBAN)
    markup = Markup.from_template("{# Unlike [TOOL_CALLS]. #}{{ 1 / 0 }}" + text, tools=TOOLS)
    assert calls_of(through(markup, text)) == [OBAN]


def test_a_template_of_no_known_family_is_refused():
    with pytest.raises(ValueError, match="no known markup family"):
        Markup.from_template("{% for message in messages %}{{ message.content }}{% endfor %}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat_template.jinja", GLM_TEMPLATE),
        ("tokenizer_config.json", json.dumps({"chat_template": GLM_TEMPLATE})),
        ("tokenizer_config.json", json.dumps({"chat_template": [{"name": "tool_use", "template": GLM_TEMPLATE}]})),
    ],
)
def test_a_template_is_found_in_a_file_or_a_models_folder(tmp_path, name, content):
    with pytest.raises(ValueError, match="holds no chat template"):
        Markup.from_template(tmp_path)
    (tmp_path / name).write_text(content)
    for path in (tmp_path, tmp_path / name):
        assert calls_of(through(Markup.from_template(path, tools=TOOLS), GLM)) == [OBAN]


@pytest.mark.parametrize(
    ("ending", "prompt", "kind"),
    [
        ("", "<|assistant|><think>\n", "reasoning"),
        ("{% if add_generation_prompt %}<think>{% endif %}", None, "reasoning"),
        ("{% if add_generation_prompt %}<think>{% endif %}", "<|assistant|><think></think>", "text"),
        ("{% if add_generation_prompt %}{% if enable_thinking %}<think>{% endif %}{% endif %}", None, "text"),
    ],
)
def test_the_prompt_or_the_templates_end_tells_what_the_first_words_are(ending, prompt, kind):
    decoder = Decoder("text", transforms=[Markup.from_template(GLM_TEMPLATE + ending, prompt=prompt)])
    assert {block["type"] for chunk in decoder.feed("Well") for block in chunk.content_blocks} == {kind}


@pytest.mark.parametrize("family", WITH_END_TAGS)
def test_an_end_tag_alone_shows_where_the_reasoning_ended(family):
    writer = WRITERS[family]
    thought = f"I could send {writer.calls(AYR)} but no."
    text = thought + writer.thought.partition("%s")[2] + writer.said % "So." + writer.calls(OBAN)
    assert facts_of(read(family, text)) == (thought, "So.", [OBAN], 0)


def test_a_draft_before_a_lone_end_tag_is_never_announced_as_finished():
    decoder = Decoder("text", transforms=[Markup("hermes")])
    chunks = [
        chunk
        for piece in ("Maybe ", HERMES, " or not, as the tide is known anyway, by the table.", "</think>No.")
        for chunk in decoder.feed(piece)
    ]
    assert "tool_call" not in [block["type"] for chunk in chunks for block in chunk.finished]


@pytest.mark.parametrize("text", ["It ends at `</think>`, you see.", "<think></think>It ends at </think>, you see."])
def test_an_end_tag_in_code_or_after_the_reasoning_is_text(text):
    assert facts_of(read("hermes", text)) == ("", text.removeprefix("<think></think>"), [], 0)


@pytest.mark.parametrize(("reason", "facts"), [("stop", ("", "Noon.")), ("length", ("Noon.", ""))])
def test_a_family_that_always_reasons_still_gives_a_whole_answer_with_no_end_tag_as_text(reason, facts):
    assert facts_of(read("minimax-m2", "Noon.", reason))[:2] == facts


def test_a_wrong_starts_in_reasoning_gives_a_warning():
    assert "starts_in_reasoning" in read("hermes", "At noon.", starts_in_reasoning=True).warnings[0]


@pytest.mark.parametrize("family", ["hermes", "glm", "qwen3-coder", "mistral", "harmony", "deepseek-v3", "gemma4"])
def test_another_familys_markup_gives_a_warning_that_names_it(family):
    text = WRITERS[family].calls(OBAN)
    assert repr(family) in read("kimi-k2", text).warnings[0]
    assert not read("kimi-k2", f"````\n{text}\n````").warnings
    assert not read(family, text).warnings


def test_a_family_that_shares_the_opening_tag_is_told_apart():
    assert "'hermes'" in read("qwen3-coder", HERMES).warnings[0]


@pytest.mark.parametrize("family", ["llama3", "pythonic"])
def test_forgotten_tools_give_a_warning_where_calls_have_no_marker(family):
    assert "tools=" in read(family, WRITERS[family].calls(OBAN), tools=()).warnings[0]
