"""Define the colours and the legend of all figures, and choose fonts for titles in any script."""

import unicodedata
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure

# The Okabe-Ito palette, which is safe for colour-blind readers.
ORANGE, SKY, GREEN, YELLOW, BLUE, RED, PINK, GREY = (
    "#E69F00", "#56B4E9", "#009E73", "#F0E442", "#0072B2", "#D55E00", "#CC79A7", "#777777",
)  # fmt: skip

# One line above the axes, where it covers no data.
LEGEND_STYLE = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "ncols": 4,
    "frameon": False,
    "borderaxespad": 0,
    "borderpad": 0,
    "fontsize": 9,
}

DEFAULT_FONT = "DejaVu Sans"  # ships with matplotlib, and covers the International Phonetic Alphabet
PLACEHOLDER_FONT = "Last Resort"  # has a placeholder glyph for every character
MAX_TITLE_LENGTH = 80  # characters
TITLE_MARGIN_INCHES = 0.1


def set_title(figure: Figure, text: str) -> None:
    """Set `text` as the title of `figure`, on one line and without interpreting math markup.

    A character that no installed font covers is replaced by its Unicode code point.
    """
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(line) > MAX_TITLE_LENGTH:
        line = f"{line[: MAX_TITLE_LENGTH // 2]}…{line[-MAX_TITLE_LENGTH // 2 :]}"
    fonts = {character: _find_font_family(character) for character in line}
    title = "".join(character if fonts[character] else f"[U+{ord(character):04X}]" for character in line)
    families = list(dict.fromkeys([DEFAULT_FONT, *filter(None, fonts.values())]))
    y = 1 - TITLE_MARGIN_INCHES / figure.get_figheight()
    figure.suptitle(title, parse_math=False, usetex=False, fontfamily=families, fontsize=12).set_y(y)


@cache
def _find_font_family(character: str) -> str | None:
    """Return the first font family that has a glyph for `character`, or None."""
    if unicodedata.category(character) in ("Cc", "Cs"):  # a control code, or a byte of a file name that is not UTF-8
        return None
    for family in _list_font_families():
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if font_manager.get_font(path).get_char_index(ord(character)):
            return family
    return None


@cache
def _list_font_families() -> list[str]:
    """Return the families with a regular face, since matplotlib warns when it substitutes another weight."""
    names = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400 and font.style == "normal"}
    return [DEFAULT_FONT, *sorted(name for name in names if not name.startswith(PLACEHOLDER_FONT))]
