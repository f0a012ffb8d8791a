"""The table of methods' names, and the parsing of their parameters."""

import dataclasses
import math
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from snapspot.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from snapspot.methods.protocol import Method

DEFAULT_METHOD = "triangles"
ENTRY_POINT_GROUP = "snapspot.methods"
BUILT_IN = {
    "triangles": "snapspot.methods.triangles:Triangles",
    "srif": "snapspot.methods.srif:Srif",
    "llah": "snapspot.methods.llah:Llah",
    "sift": "snapspot.methods.sift:Sift",
    "surf": "snapspot.methods.surf:Surf",
    "orb": "snapspot.methods.orb:Orb",
    "contour": "snapspot.methods.contour:Contour",
}

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points  # slow, and built-in methods do without it

    return entry_points(group=ENTRY_POINT_GROUP)


def method_names() -> list[str]:
    """The built-in methods, then those of other installed packages."""
    return [*BUILT_IN, *sorted(_plugins().names - BUILT_IN.keys())]


def method_class(name: str) -> "type[Method[Any]]":
    from snapspot.methods.protocol import Method

    if name not in BUILT_IN and name not in _plugins().names:
        raise UsageError(f"no method called {name!r} is installed; there are {', '.join(method_names())}")
    try:
        if name in BUILT_IN:
            module, _, attribute = BUILT_IN[name].partition(":")
            found = getattr(import_module(module), attribute)
        else:
            found = _plugins()[name].load()
    except (ImportError, AttributeError) as error:
        raise UsageError(f"the method {name} cannot be loaded: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UsageError(f"the entry point of the method {name} is not a subclass of snapspot's Method")
    return found


def parse_parameters(name: str, settings: Mapping[str, Any]) -> Any:
    """The parameters of a method, with `settings` over their defaults. Values may be typed, or text as in `--set`."""
    parameters_type = method_class(name).parameters_type
    hints = get_type_hints(parameters_type)
    known = [field.name for field in dataclasses.fields(parameters_type)]
    values = {}
    for key, value in settings.items():
        if (field := parameter_name(key)) not in known:
            raise UsageError(f"the method {name} has no parameter {key!r}; it has {', '.join(known) or 'none'}")
        values[field] = _parse(field, str(value).strip(), hints[field])
    try:
        return parameters_type(**values)
    except ValueError as error:
        raise UsageError(str(error)) from error


def parameter_name(key: str) -> str:
    return key.strip().replace("-", "_")


def _parse(field: str, text: str, hint: Any) -> Any:
    choices = {str(choice).lower(): choice for choice in get_args(hint)} if get_origin(hint) is Literal else None
    try:
        if choices or hint is bool:
            return (choices or _TRUTHS)[text.lower()]
        if hint is not float or math.isfinite(float(text)):
            return hint(text)
    except (KeyError, ValueError):
        pass
    raise UsageError(f"{field} must be {'one of ' + ', '.join(choices) if choices else _KINDS[hint]}, not {text!r}")
