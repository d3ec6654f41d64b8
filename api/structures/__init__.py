"""The search over the ready-made structures, their orders and their delays."""

from .finder import search

__all__ = ["search"]
