"""Settings that only a constructor takes. Assigning one later fails, as it would go unheeded."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from pobe_gym.errors import ReadOnlyError

_Class = TypeVar("_Class", bound=type)


def refuse_assignment(owner: object, name: str, remedy: str = "make a new one") -> NoReturn:
    """Raise the error for assigning `owner`'s attribute `name`."""
    raise ReadOnlyError(
        f"{name} cannot be assigned to an existing {type(owner).__name__}: {remedy}"
    )


class _SetOnce:
    """With no `__get__`, Python reads the value from the instance's own dictionary."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set__(self, owner: object, value: Any) -> None:
        if self._name in vars(owner):
            refuse_assignment(owner, self._name)
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        vars(owner)[self._name] = value


def set_once(*names: str) -> Callable[[_Class], _Class]:
    """A class decorator: the constructor sets these attributes, and nothing changes them later."""

    def decorate(kind: _Class) -> _Class:
        for name in names:
            setattr(kind, name, _SetOnce(name))
        return kind

    return decorate


def never_set(*names: str, remedy: str) -> Callable[[_Class], _Class]:
    """A class decorator for settings that belong to another object. It slows every assignment."""

    def decorate(kind: _Class) -> _Class:
        assign: Any = kind.__setattr__

        def checked(owner: object, name: str, value: Any) -> None:
            if name in names:
                refuse_assignment(owner, name, remedy)
            assign(owner, name, value)

        kind.__setattr__ = checked  # type: ignore[assignment,method-assign]
        return kind

    return decorate
