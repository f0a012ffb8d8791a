"""A method as an index fixes it: its name, its parameters and its model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from snapspot.arrays import Arrays
from snapspot.errors import UsageError
from snapspot.methods.protocol import Method
from snapspot.methods.registry import DEFAULT_METHOD, method_class, parameter_name, parse_parameters
from snapspot.store.arrayfile import ArrayFile
from snapspot.store.records import Settings


@dataclass(frozen=True)
class Choice:
    """What the user asked for, if anything."""

    method: str | None = None
    parameters: Mapping[str, Any] | None = None

    @property
    def name(self) -> str:
        return self.method or DEFAULT_METHOD

    def parsed(self) -> dict[str, Any]:
        return asdict(parse_parameters(self.name, self.parameters or {}))

    def new_method(self) -> Method[Any]:
        """The method as a new index starts with it."""
        parameters = parse_parameters(self.name, self.parameters or {})
        return _made(self.name, parameters, method_class(self.name).initial_model(parameters))

    def check_against(self, settings: Settings | None) -> None:
        """Refuses a method or a parameter other than the index has."""
        if settings is None:
            if self.method or self.parameters:
                self.parsed()
            return
        advice = "the first add fixes that, so use a new index"
        if self.method not in (None, settings.method):
            method_class(self.name)
            raise UsageError(f"this index uses the method {settings.method}, not {self.method}: {advice}")
        asked = {parameter_name(key): value for key, value in (self.parameters or {}).items()}
        if asked:
            stored = Choice(settings.method, settings.parameters).parsed()
            for key, value in Choice(settings.method, stored | asked).parsed().items():
                if value != stored[key]:
                    raise UsageError(f"this index has {key}={stored[key]}, not {value}: {advice}")


def stored_method(data: Path, settings: Settings) -> Method[Any]:
    parameters = parse_parameters(settings.method, settings.parameters)
    model = ArrayFile(data, settings.model)
    model.verify()
    return _made(settings.method, parameters, model.arrays)


def _made(name: str, parameters: Any, model: Arrays) -> Method[Any]:
    """The model is copied, since Windows cannot move or delete a mapped file."""
    model = {key: array.copy() for key, array in model.items()}
    for array in model.values():
        array.flags.writeable = False  # as Ray hands it over, so that kernels are compiled for one type
    return method_class(name)(parameters, model)
