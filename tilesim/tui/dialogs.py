"""The viewer's small screens: a question, and a page to read."""

from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static


class Prompt(ModalScreen[str]):
    """Gives what was typed, or nothing if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')")]

    def __init__(self, question: str, example: str) -> None:
        super().__init__()
        self._input = Input(placeholder=example, classes="dialog")
        self._input.border_title = Text(question)

    def compose(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class Page(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,x,enter", "dismiss")]

    def __init__(self, title: str, body: RenderableType) -> None:
        super().__init__()
        self._frame = VerticalScroll(Static(body, markup=False), classes="dialog")
        self._frame.border_title, self._frame.border_subtitle = Text(title), Text("arrows scroll   esc close")

    def compose(self) -> ComposeResult:
        yield self._frame
