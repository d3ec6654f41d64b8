"""The base of every immutable, validated value: blocks, unknowns and identifiers."""

from typing import Any, ClassVar, dataclass_transform

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import BlockidError, suggestion


@dataclass_transform(frozen_default=True, field_specifiers=(Field,))
class Frozen(BaseModel, frozen=True):
    """A frozen pydantic model that takes its fields by position too, and fails with a BlockidError."""

    model_config: ClassVar[ConfigDict] = ConfigDict(extra="forbid", defer_build=True)

    def __init__(self, /, *positional: Any, **named: Any) -> None:
        kind = type(self).__name__
        fields = self.own_fields()
        if len(positional) > len(fields) or not named.keys().isdisjoint(fields[: len(positional)]):
            raise BlockidError(f"{kind} takes each of ({', '.join(fields)}) at most once.")
        try:
            super().__init__(**dict(zip(fields, positional, strict=False)), **named)
        except ValidationError as error:
            raise BlockidError(f"{kind}: {explain(error, fields)}") from None

    @classmethod
    def own_fields(cls) -> list[str]:
        """The fields that users give, in order."""
        return [name for name, field in cls.model_fields.items() if field.repr]

    def __setattr__(self, name: str, value: Any) -> None:
        raise BlockidError(f"{type(self).__name__} is immutable. Build a new one with the {name} you want.")

    def __repr__(self) -> str:
        fields = type(self).model_fields
        changed = (name for name in self.own_fields() if getattr(self, name) != fields[name].default)
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"

    def __str__(self) -> str:
        return repr(self)


def explain(error: ValidationError, fields: list[str]) -> str:
    """Pydantic's first complaint, as a sentence."""
    first = error.errors()[0]
    head, *rest = first["loc"] or ("",)
    place = f"{head}" + "".join(f"[{part}]" for part in rest if isinstance(part, int))
    if first["type"] == "extra_forbidden":
        return f"there is no setting {place!r}. {suggestion(place, fields)}"
    if first["type"] == "missing":
        return f"{place} is missing. Give it a value."
    if first["type"] == "value_error":
        return f"{place} {first['ctx']['error']}".strip()
    return f"{place} is {first['input']!r:.60}. {first['msg']}."
