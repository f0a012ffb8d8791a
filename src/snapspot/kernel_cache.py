"""Loads a cached kernel's machine code, and no more.

Numba's own cache first sets up the whole compiler, and parses each kernel's bitcode in case another kernel will be
compiled against it. That is a third of a `find` process, and neither is needed unless something is compiled.
"""

import zlib
from functools import cache, partial
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching
from numba.core.environment import Environment
from numba.core.runtime import rtsys

LAST_KNOWN_NUMBA = 0, 68
"""This and `kernel_linking` lean on Numba's internals. A later release does without until the tests pass with it."""
IS_KNOWN_NUMBA = numba.version_info.short <= LAST_KNOWN_NUMBA


def cache_on_disk(dispatcher: Any) -> None:
    if IS_KNOWN_NUMBA:
        dispatcher._cache = _Cache(dispatcher.py_func)
    else:
        dispatcher.enable_caching()


@cache
def _no_bitcode() -> bytes:
    return bytes(binding.parse_assembly("").as_bitcode())


def _without_module(environment: Any) -> Any:
    """Machine code reads no globals, and unpickling those of NumPy's overloads would import them, and SciPy too."""
    copy = Environment(globals())
    copy.env_name, copy.consts[:] = environment.env_name, environment.consts
    return copy


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, result: Any) -> Any:
        *entry, environments = super().reduce(result)
        return *entry, tuple(map(_without_module, environments))

    def rebuild(self, context: Any, entry: Any) -> Any:
        (name, kind, (machine_code, bitcode)), function, *rest = entry
        context.codegen()._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
        result = super().rebuild(context, ((name, kind, (machine_code, _no_bitcode())), function, *rest))
        result.library._get_module_for_linking = cache(partial(binding.parse_bitcode, bitcode))
        return result


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, entry: Any) -> None:
        """Numba takes the first free number, so two workers that compile for different types can swap their code."""
        types_and_processor = repr(key[:2]).encode()
        name = self._data_name(zlib.crc32(types_and_processor))
        self._save_data(name, entry)
        self._save_index(self._load_index() | {key: name})


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Entries

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
