"""Fits a request's settings to Claude, in whichever format it is served."""

from blockfold._contracts.reasoning import as_budget, as_effort
from blockfold._contracts.schemas import COMBINATORS, as_one_object, as_parameters
from blockfold._contracts.settings import SAMPLING, Tool
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import schemas
from blockfold._dialects.anthropic.models import Claude, rules_for
from blockfold._json.exact_json import JSON

_LEAST_BUDGET = 1024
_USUAL_MAX_TOKENS = 20_480  # Every current model takes it, and Anthropic's SDK sends it without streaming.
_ROOM_FOR_THE_ANSWER = 4000


def _schema_limits(out: SettingsWriter) -> schemas.Complexity:
    """Only Anthropic's own API has raised the limits. The clouds serve the same models with the usual ones."""
    is_raised = out.server_name == "anthropic" and rules_for(out.model).has_raised_schema_limits
    return schemas.RAISED_LIMITS if is_raised else schemas.USUAL_LIMITS


def needs_answer_tool(out: SettingsWriter) -> bool:
    schema = out.settings["schema"]
    if not rules_for(out.model).enforces_schemas or not schemas.can_be_closed(schema):
        return True
    return not schemas.complexity_of(schema).is_within(_schema_limits(out))


def answer_schema(out: SettingsWriter) -> JSON | None:
    if (schema := out.take("schema")) is None:
        return None
    closed, described = schemas.closed(schema)
    out.warn_of_described(described, "the answer's schema")
    return closed


def strict_tools(out: SettingsWriter) -> set[str]:
    """The tools that stay strict. They share the request's limits with the answer's schema, which comes first."""
    names: set[str] = set()
    if not rules_for(out.model).enforces_schemas:
        return names
    used, limits = schemas.complexity_of(out.settings.get("schema", {})), _schema_limits(out)
    for tool in out.tools:
        if tool.strict and schemas.is_strict(schema := as_parameters(tool.schema)):
            with_tool = used.plus(schemas.complexity_of(schema, is_tool=True))
            if with_tool.is_within(limits):
                names.add(tool.name)
                used = with_tool
    return names


def narrow(out: SettingsWriter) -> None:
    """Leave the tools that may be called, and a choice among them that the model takes."""
    if not rules_for(out.model).takes_forced_tool:
        out.stop_forcing()
    out.narrow(takes_one=True)


def parameters(out: SettingsWriter, tool: Tool) -> JSON:
    """A tool's schema, with no combinator at its top, where Claude refuses one."""
    schema = as_parameters(tool.schema)
    if COMBINATORS.isdisjoint(schema):
        return schema
    out.warn_of_merged(tool.name)
    return as_one_object(schema)


def drop_blank_stops(out: SettingsWriter) -> None:
    stops = out.settings.get("stop", [])
    if (visible := [stop for stop in stops if stop.strip()]) != stops:
        out.override("stop", visible, "a stop sequence must hold more than white space")


def write_thinking(out: SettingsWriter, prefix: str, max_tokens_path: str, is_forced: bool) -> None:
    """Write the thinking and `max_tokens`, and drop the sampling that cannot stand beside them."""
    model = rules_for(out.model)
    reasoning, max_tokens = out.settings.get("reasoning"), out.take("max_tokens")
    if max_tokens and model.most_tokens and max_tokens > model.most_tokens:
        out.change("max_tokens", max_tokens, model.most_tokens, "this model writes no more")
        max_tokens = model.most_tokens
    thinking: JSON = {}
    if reasoning is False and not model.thinking_off:
        out.change("reasoning", "off", "low", "this model cannot turn it off")
        reasoning = "low"
    if reasoning is False:
        out.put(f"{prefix}thinking.type", model.thinking_off)
    elif reasoning and model.takes_budget:
        thinking = with_budget(out, as_budget(reasoning), max_tokens, is_forced)
    elif reasoning:
        thinking = {"type": "adaptive"}
        if reasoning is not True:
            out.put(f"{prefix}output_config.effort", as_effort(out, reasoning, model.efforts))
    out.take("reasoning")
    if thinking:
        thinking |= _display(out.take("show_reasoning"), model)
    for key, value in thinking.items():
        out.put(f"{prefix}thinking.{key}", value)
    least_max_tokens = thinking.get("budget_tokens", 0) + _ROOM_FOR_THE_ANSWER
    out.put(max_tokens_path, max_tokens or max(_USUAL_MAX_TOKENS, least_max_tokens))
    drop_sampling(out, thinks=bool(thinking))


def _display(is_shown: bool | None, model: Claude) -> JSON:
    """The models that take a budget show their thinking unless told otherwise, and the others need to be asked."""
    if is_shown is None or is_shown == model.takes_budget:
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
    if thinks or not rules_for(out.model).takes_sampling:
        for name in SAMPLING:
            out.drop(name, "it cannot stand beside thinking" if thinks else "this model takes no sampling settings")
    if "temperature" in out.settings:
        out.drop("top_p", "it cannot stand beside a temperature")
