"""Claude's own rules, which hold on Anthropic's API and on Bedrock alike."""

from blockfold._contracts import schemas
from blockfold._contracts.reasoning import Generation, as_budget, as_effort, generation_of
from blockfold._contracts.settings import EFFORTS, Tool
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._json.exact_json import JSON

_LEAST_BUDGET = 1024
_USUAL_MAX_TOKENS = 20_480  # Every current model takes it, and Anthropic's SDK sends it without streaming.
_ROOM_FOR_THE_ANSWER = 4000
_MOST_STRICT_TOOLS = 20
_SAMPLING = ("temperature", "top_p", "top_k")
_ANOTHER_VENDORS = Generation(efforts=EFFORTS[1:])


def needs_answer_tool(out: SettingsWriter) -> bool:
    return not schemas.can_be_closed(out.settings["schema"])


def answer_schema(out: SettingsWriter) -> JSON | None:
    if (schema := out.take("schema")) is None:
        return None
    closed, described = schemas.closed_for_claude(schema)
    if described:
        out.warn(
            f"{', '.join(described)} in the answer's schema went into descriptions: the target cannot enforce that."
        )
    return closed


def narrow(out: SettingsWriter) -> None:
    """Leave the tools that may be called, and a choice among them that the model takes."""
    takes_forced_tool = generation_of(out.model, _ANOTHER_VENDORS).takes_forced_tool
    if out.settings.get("tool_choice") == "required" and not takes_forced_tool:
        out.override("tool_choice", "auto", "this model cannot be forced to call a tool")
    out.narrow(takes_one=True)


def parameters(out: SettingsWriter, tool: Tool) -> JSON:
    schema = schemas.as_parameters(tool.schema)
    if schemas.COMBINATORS.isdisjoint(schema):
        return schema
    out.warn(f"The alternatives of the tool {tool.name!r:.100} went into a description: the target takes none there.")
    return schemas.as_one_object(schema)


def drop_blank_stops(out: SettingsWriter) -> None:
    stops = out.settings.get("stop", [])
    if (visible := [stop for stop in stops if stop.strip()]) != stops:
        out.override("stop", visible, "a stop sequence must hold more than white space")


def strict_tools(out: SettingsWriter) -> set[str]:
    wanted = {tool.name: tool.schema or {} for tool in out.tools if tool.strict}
    names = [
        name
        for name, schema in wanted.items()
        if schemas.COMBINATORS.isdisjoint(schema) and schemas.is_strict_for_claude(schema)
    ]
    return set(names[:_MOST_STRICT_TOOLS])


def write_thinking(out: SettingsWriter, prefix: str, max_tokens_path: str, is_forced: bool) -> None:
    """Write the thinking and `max_tokens`, and drop the sampling that cannot stand beside them."""
    generation = generation_of(out.model, _ANOTHER_VENDORS)
    reasoning, max_tokens = out.settings.get("reasoning"), out.take("max_tokens")
    thinking: JSON = {}
    if reasoning is False and generation.always_thinks:
        out.change("reasoning", "off", "low", "this model cannot turn it off")
        reasoning = "low"
    if reasoning is False:
        out.put(f"{prefix}thinking.type", "disabled")
    elif reasoning and generation.takes_budget:
        thinking = with_budget(out, as_budget(reasoning), max_tokens, is_forced)
    elif reasoning:
        thinking = {"type": "adaptive"}
        if reasoning is not True:
            out.put(f"{prefix}output_config.effort", as_effort(out, reasoning, generation.efforts))
    out.take("reasoning")
    if thinking:
        thinking |= _display(out.take("show_reasoning"), generation)
    for key, value in thinking.items():
        out.put(f"{prefix}thinking.{key}", value)
    least_max_tokens = thinking.get("budget_tokens", 0) + _ROOM_FOR_THE_ANSWER
    out.put(max_tokens_path, max_tokens or max(_USUAL_MAX_TOKENS, least_max_tokens))
    drop_sampling(out, thinks=bool(thinking))


def _display(is_shown: bool | None, generation: Generation) -> JSON:
    """The models that take a budget show their thinking unless told otherwise, and the others need to be asked."""
    if is_shown is None or is_shown == generation.takes_budget:
        return {}
    return {"display": "summarized" if is_shown else "omitted"}


def with_budget(out: SettingsWriter, wanted: int, max_tokens: int | None, is_forced: bool) -> JSON:
    """The `thinking` object, or an empty one where a rule leaves no room for a budget."""
    if is_forced:
        out.drop("reasoning", "a thinking budget cannot stand beside a forced tool")
        return {}
    if max_tokens and max_tokens <= _LEAST_BUDGET:
        out.warn(f"{out.label('reasoning')} was dropped: a thinking budget needs more than {_LEAST_BUDGET} tokens.")
        return {}
    budget = max(wanted, _LEAST_BUDGET)
    if max_tokens and budget >= max_tokens:
        budget = max(max_tokens // 2, _LEAST_BUDGET)
    if budget != wanted:
        out.change("reasoning", wanted, budget, f"a thinking budget is at least {_LEAST_BUDGET} and below max_tokens")
    return {"type": "enabled", "budget_tokens": budget}


def drop_sampling(out: SettingsWriter, thinks: bool) -> None:
    if thinks or not generation_of(out.model, _ANOTHER_VENDORS).takes_sampling:
        for name in _SAMPLING:
            out.drop(name, "it cannot stand beside thinking" if thinks else "this model takes no sampling settings")
    if "temperature" in out.settings:
        out.drop("top_p", "it cannot stand beside a temperature")
