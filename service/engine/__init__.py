"""Takes requests through validate, plan and run, for every entry point."""

from .engine import Engine
from .task import Task

__all__ = ["Engine", "Task"]
