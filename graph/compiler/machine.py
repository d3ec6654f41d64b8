"""LLVM text to machine code for this processor."""

import os
from functools import cache
from typing import Any

_ATTRIBUTES = 'attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" }'
_LONGEST_OPTIMISED = 12_000
"""In lines. The optimising back end takes time that grows with the square of a loop's length."""


class MachineCode:
    """The compiled function `run`. Its memory is freed with this object."""

    def __init__(self, text: str) -> None:
        llvm, processor, features = _host()
        level = 2 if text.count("\n") <= _LONGEST_OPTIMISED else 0
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(cpu=processor, features=features, opt=level, jit=True)
        # A context of its own, since the shared one would keep every module's constants for good.
        self._context = llvm.create_context()
        module = llvm.parse_assembly(f"{text}\n{_ATTRIBUTES}", self._context)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("run")

    def __del__(self) -> None:
        # The engine owns a module of the context, so it must go first.
        if engine := getattr(self, "_engine", None):
            engine.close()


@cache
def _host() -> tuple[Any, str, str]:
    """llvmlite, and the processor to compile for. BLOCKID_CPU names another, such as "haswell" for AVX2."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if chosen := os.environ.get("BLOCKID_CPU"):
        return llvm, chosen, ""
    return llvm, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
