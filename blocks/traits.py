"""Questions about a block that follow from its contract, and that no block has to answer itself."""

from .basic import Constant
from .block import Block
from .curves import Curve, Polynomial
from .parameters import Free, all_known
from .subsystem import Subsystem


def is_known(block: Block) -> bool:
    """Whether every parameter has its value."""
    return all_known(block.parameters().values())


def unknown_entries(block: Block) -> dict[str, Free]:
    return {name: value for name, value in block.parameters().items() if isinstance(value, Free)}


def is_static(block: Block) -> bool:
    """Whether the block's own equations give its output from the present inputs alone."""
    return type(block).update is Block.update and not isinstance(block, Subsystem)


def is_curve(block: Block) -> bool:
    """Whether the block is static, with one input and one output."""
    return is_static(block) and block.input_count() == 1 and not block.ports()


def offset_entry(block: Block) -> str | None:
    """The unknown through which a block can add any constant to its output."""
    if isinstance(block, Curve) and all(isinstance(value, Free) for value in block.values):
        return f"values[{len(block.values) // 2}]"
    if isinstance(block, Polynomial) and isinstance(block.basis, str) and isinstance(block.coefficients[0], Free):
        return "coefficients[0]"
    return "value" if isinstance(block, Constant) and isinstance(block.value, Free) else None
