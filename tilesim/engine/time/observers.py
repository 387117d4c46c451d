"""Who is told of each type of event. An observer never changes a value or a cycle.

Every operation is an event, told as `handler(processor, operation)` when it has run. Each processor's come
in program order and all respect cause and effect, but they are not sorted by time.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Handler = Callable[..., None]
_Method = TypeVar("_Method", bound=Handler)


def observes(*events: type) -> Callable[[_Method], _Method]:
    """Mark an observer's method as its handler for these types of event, and for their subclasses."""

    def mark(method: _Method) -> _Method:
        vars(method)["events"] = events
        return method

    return mark


class Observers(dict[type, Handler | None]):
    """Maps a type of event to one function that tells everyone who observes it, or to None."""

    def __init__(self, observers: Iterable[object]) -> None:
        self._handlers = [_handlers_of(observer) for observer in observers]
        self.any = any(self._handlers)

    def add(self, observer: object) -> None:
        """Have one more observer told of what happens from now on. There must have been another."""
        self._handlers.append(_handlers_of(observer))
        self.clear()

    def tell(self, event: object) -> None:
        """Tell of an event that is not an operation."""
        if handler := self[type(event)]:
            handler(event)

    def __missing__(self, event: type) -> Handler | None:
        nearest = (next((own[base] for base in event.__mro__ if base in own), None) for own in self._handlers)
        handlers = [handler for handler in nearest if handler]

        def tell_each(*details: Any) -> None:
            for handler in handlers:
                handler(*details)

        self[event] = tell_each if len(handlers) > 1 else next(iter(handlers), None)
        return self[event]


def _handlers_of(observer: object) -> dict[type, Handler]:
    methods = inspect.getmembers(type(observer), lambda member: hasattr(member, "events"))
    return {event: getattr(observer, name) for name, method in methods for event in method.events}
