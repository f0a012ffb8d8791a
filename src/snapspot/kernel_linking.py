"""Gives each kernel private copies of the kernels that it calls.

Numba links a copy of each callee into its caller and optimises it again there, which reorders its sums. The copies
share one weak symbol, so a process runs whichever it loaded first, and two processes differ in their last digits.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen, compiler


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):  # not Numba's runtime
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class PrivateCopies(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
