"""Plain Python functions as tools. They run in this process, outside the sandbox."""

import dis
import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

import pydantic
from pydantic_core import from_json, to_json

from watchgym.core.concurrency import is_async, run_sync
from watchgym.core.errors import ToolError, UsageError, describe
from watchgym.core.messages import tool_schema
from watchgym.core.plugins import label_of
from watchgym.simulators.logic.program import Effect, LogicError
from watchgym.simulators.logic.script import Fault

_INJECTED = ("state", "knobs")


class TrustedTool:
    """The signature gives the schema and the docstring the description.

    Parameters named `state` and `knobs` are filled in by the world, and hidden from the agent.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = label_of(function)
        self._function = function
        try:
            parameters = inspect.signature(function).parameters
            hints = get_type_hints(function, include_extras=True)
            fields: dict[str, Any] = {
                name: (hints.get(name, Any), ... if given.default is given.empty else given.default)
                for name, given in parameters.items()
                if name not in _INJECTED
            }
            config = pydantic.ConfigDict(extra="forbid")
            self._arguments = pydantic.create_model(self.name, __config__=config, **fields)
            schema = self._arguments.model_json_schema()
        except (TypeError, NameError, pydantic.PydanticUserError) as error:
            raise UsageError(
                f"the tool {self.name} must be a function with JSON parameters: {error}"
            ) from None
        self._injected = [name for name in _INJECTED if name in parameters]
        del schema["title"]
        self.schema = tool_schema(self.name, inspect.getdoc(function) or "", schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrustedTool, (self._function,)

    def run(self, facts: Mapping[str, Any], arguments: Mapping[str, Any]) -> Effect:
        copies = {name: from_json(to_json(facts[name])) for name in self._injected}
        try:
            fields = self._arguments.model_fields
            given = {
                name: value
                for name, value in arguments.items()
                if value is not None or fields[name].default is not None
            }
            typed = dict(self._arguments.model_validate_json(to_json(given)))
        except pydantic.ValidationError as error:
            raise LogicError(f"bad arguments: {error.errors()[0]['msg']}", None, self.name) from None
        try:
            value = self._function(**typed, **copies)
            value = run_sync(value) if is_async(self._function) else value
            changes = {"state": to_json(copies["state"]).decode()} if "state" in copies else {}
            return Effect(as_result(value), changes)
        except Exception as error:
            raise host_error(error) from None

    def broke(self, message: str) -> LogicError:
        return LogicError(message, Fault(self.name, message), self.name)


def as_result(value: object) -> Any:
    """A JSON copy of what a trusted tool or simulator returned."""
    return value if isinstance(value, str) else from_json(to_json(value, fallback=str))


def host_error(error: Exception) -> LogicError:
    """Sort an exception from trusted code as we do the sandbox's: deliberate, or a fault."""
    assert error.__traceback__ is not None
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    frame = traceback.extract_tb(last)[0]
    place, message = f"{frame.filename}:{frame.lineno}", describe(error)
    raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return LogicError(
        message, None if raised or isinstance(error, ToolError) else Fault(place, message), place
    )
