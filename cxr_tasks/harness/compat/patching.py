"""Tools for looking at lm-eval's classes, and for replacing their attributes for a while."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


def derives_from(kind: type, class_name: str) -> bool:
    """Test for a base class by name, because importing a back end needs its packages."""
    return any(base.__name__ == class_name for base in kind.__mro__)


@contextmanager
def replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    """Set attributes of an instance or a module, and restore them afterwards."""
    own = vars(owner)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(before)


def wrapped(owner: Any, **wrappers: Callable[..., Any]) -> AbstractContextManager[None]:
    """Wrap those of the named methods that `owner` has. A wrapper gets the method first."""
    methods = {
        name: functools.partial(wrapper, method)
        for name, wrapper in wrappers.items()
        if (method := getattr(owner, name, None))
    }
    return replaced(owner, **methods)
