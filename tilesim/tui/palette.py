"""The viewer's colours, and the letters that stand in for them on a terminal without any."""

from textual.theme import Theme

BACKGROUND, SURFACE, RULE = "#12151c", "#232a38", "#3a4357"
TEXT, MUTED, FAINT = "#d6dbe5", "#8690a5", "#4a5368"
ACCENT, ALARM = "#7aa2f7", "#ff6b7a"

COLOURS = {
    "work": "#6fd08c",
    "input": "#f5b454",
    "space": "#b692f6",
    "reads": "#5aa9ff",
    "writes": "#4fd1d9",
    "port": "#e0865a",
    "semaphore": "#f777b1",
    "dst": "#c9c97a",
    "pipeline": "#6f7c99",
    "idle": "#353d50",
}
LETTERS = {
    "work": "#",
    "input": "i",
    "space": "s",
    "reads": "r",
    "writes": "w",
    "port": "n",
    "semaphore": "m",
    "dst": "d",
    "pipeline": "p",
    "idle": ".",
}
MEANINGS = {
    "work": "working",
    "input": "waiting for pages at a buffer's front",
    "space": "waiting for room at a buffer's back",
    "reads": "waiting for reads to land",
    "writes": "waiting for writes to leave or be acknowledged",
    "port": "waiting for the NoC port",
    "semaphore": "waiting for a semaphore",
    "dst": "waiting for a half of Dst",
    "pipeline": "waiting for another compute stage",
    "idle": "running no kernel",
}
_HEAT = ("#3b5b92", "#3f7fb5", "#45a5b5", "#6fc48f", "#c4cf62", "#f5b454", "#f58a54", "#ff6b6b")

THEME = Theme(
    name="tilesim",
    primary=ACCENT,
    secondary=RULE,
    error=ALARM,
    foreground=TEXT,
    background=BACKGROUND,
    surface=BACKGROUND,
    panel=SURFACE,
    variables={"text-muted": MUTED},
)


def heat(share: float) -> str:
    return _HEAT[max(0, min(int(share * len(_HEAT)), len(_HEAT) - 1))]
