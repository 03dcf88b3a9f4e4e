"""The errors that pobe-gym raises on purpose. Each message names its cause."""


class PobeError(Exception):
    """Base class: the command line prints these without a traceback."""


class InputError(PobeError, ValueError):
    """A game, spec, file or argument is not valid."""


class UnfitGameError(InputError):
    """An agent or an envelope is not defined on this game."""


class UnknownKeywordError(InputError, TypeError):
    """An environment got a keyword that it does not take. Some libraries probe for this."""


class ReadOnlyError(InputError, AttributeError):
    """A setting was assigned that only a constructor takes."""


class MissingExtraError(PobeError, ImportError):
    """A feature needs an optional extra that is not installed."""

    @classmethod
    def of(cls, feature: str, extra: str) -> "MissingExtraError":
        """The error that says how to install `extra`."""
        return cls(f'{feature} needs the {extra} extra: in the checkout, pip install ".[{extra}]"')


class SolverError(PobeError, RuntimeError):
    """A solver gave no answer that passes the residual checks."""


class InfeasibleError(SolverError):
    """A program has no feasible point."""


class RankWarning(UserWarning):
    """A game's computed probabilities lie so near the rank tolerance that they are fragile."""
