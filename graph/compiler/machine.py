"""LLVM text to machine code for this processor."""

import os
from functools import cache
from typing import Any, NamedTuple

_ATTRIBUTES = 'attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" }'
_LONGEST_OPTIMISED = 40_000
"""In lines. The optimising back end takes time that grows with the square of a loop's length."""


class _Host(NamedTuple):
    llvm: Any
    processor: str
    features: str


class MachineCode:
    """The compiled function `run`. Its memory is freed with this object."""

    def __init__(self, text: str) -> None:
        llvm, generator = _host().llvm, _shared_machine(2 if text.count("\n") <= _LONGEST_OPTIMISED else 0)
        # A context of its own, since the shared one would keep every module's constants for good.
        with llvm.create_context() as context, llvm.parse_assembly(f"{text}\n{_ATTRIBUTES}", context) as module:
            code = generator.emit_object(module)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(0))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self.address: int = self._engine.get_function_address("run")


def has_wide_registers() -> bool:
    return "+avx512f" in _host().features


def _machine(level: int) -> Any:
    llvm, processor, features = _host()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=processor, features=features, opt=level, jit=True)


# A machine builds its tables at first use, which takes a fifth of a small compilation. An engine consumes its own.
_shared_machine = cache(_machine)


@cache
def _host() -> _Host:
    """llvmlite, and the processor to compile for. BLOCKID_CPU names another, such as "haswell" for AVX2."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if chosen := os.environ.get("BLOCKID_CPU"):
        return _Host(llvm, chosen, "")
    return _Host(llvm, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
