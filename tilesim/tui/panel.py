"""The base of the viewer's panels: lines of styled text, drawn from the cursor."""

from collections.abc import Callable, Iterable

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tilesim.tui.cursor import Cursor

Move = Callable[[], object]


class Clicked(Message):
    """Asks the screen to make a move, and then to draw everything again."""

    def __init__(self, move: Move) -> None:
        super().__init__()
        self.move = move


class Panel(Widget):
    """Everything is drawn as `Text`, never from a string, which Textual would read as markup."""

    ALLOW_SELECT = False

    def __init__(self, cursor: Cursor, *, id: str) -> None:
        super().__init__(id=id)
        self.cursor = cursor
        self.trace = cursor.trace
        self.history = cursor.history
        self._strips: list[Strip] | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def caption(self) -> tuple[Text | str, Text | str]:
        """What stands in the top and the bottom border."""
        return "", ""

    def move_at(self, x: int, y: int) -> Move | None:
        """What a click there does."""
        return None

    @property
    def has_colour(self) -> bool:
        return not self.app.no_color and self.app.console.color_system is not None

    def redraw(self) -> None:
        self._strips = None
        if self.display:
            title, subtitle = (Text(each) if isinstance(each, str) else each for each in self.caption())
            self.border_title, self.border_subtitle = title or None, subtitle or None
            self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is not None and (move := self.move_at(*place)):
            self.post_message(Clicked(move))

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        if self._strips is None:
            self._strips = [self._strip(line, width) for line in self.draw(width, height)[:height]]
        return self._strips[y] if y < len(self._strips) else Strip.blank(width, self.rich_style)

    def _strip(self, line: Text, width: int) -> Strip:
        line = Text.assemble(line)
        line.plain = line.plain.replace("\n", " ").replace("\t", " ")  # in a name, they would move the cursor
        line.truncate(width, overflow="ellipsis", pad=True)
        return Strip(line.render(self.app.console), width).apply_style(self.rich_style)


def runs(cells: Iterable[tuple[str, str]]) -> Text:
    """Styled pieces as one line, with neighbours of one style joined, since each span costs time."""
    joined: list[list[str]] = []
    for text, style in cells:
        if joined and joined[-1][1] == style:
            joined[-1][0] += text
        else:
            joined.append([text, style])
    return Text.assemble(*((text, style) for text, style in joined))


def spread(left: Text, right: Text, width: int, filler: tuple[str, str] = (" ", "")) -> Text:
    """One line with a text at each end. The right one is dropped if both do not fit."""
    if left.cell_len + right.cell_len >= width:
        right = Text()
    return Text.assemble(left, (filler[0] * (width - left.cell_len - right.cell_len), filler[1]), right)
