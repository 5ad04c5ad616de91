"""The stack's config. A key with no `namespace:` belongs to the project."""

from typing import TypeVar, overload

from . import _output, _pass
from ._errors import ConfigError

__all__ = ["get", "require", "secret"]

_T = TypeVar("_T")


@overload
def get(key: str) -> str | None: ...
@overload
def get(key: str, default: _T) -> str | _T: ...
def get(key: str, default: object = None) -> object:
    """A plain value, if it is set. Anything but a string is JSON text."""
    return require(key) if _qualified(key) in _pass.current().start.config else default


def require(key: str) -> str:
    """A plain value that must be set."""
    text, is_secret = _look_up(key, "")
    if is_secret:
        raise ConfigError(f"config `{key}` is a secret: read it with `resmon.config.secret`")
    return text


def secret(key: str) -> _output.Output[str]:
    """A value that must be set, as a secret."""
    text, _ = _look_up(key, " --secret")
    return _output.secret(text)


def _qualified(key: str) -> str:
    return key if ":" in key else f"{_pass.current().start.stack.project}:{key}"


def _look_up(key: str, flag: str) -> tuple[str, bool]:
    value = _pass.current().start.config.get(_qualified(key))
    if value is None:
        raise ConfigError(f"config `{key}` is not set: run `resmon config set{flag} {key} VALUE`")
    return value.text, value.secret
