"""Draws coverage over time as SVG, one panel for each library."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle

#: Told apart with any colour vision, and by their dashes without.
STYLES = (("#d55e00", "none"), ("#0072b2", "6 3"), ("#009e73", "2 3"))
COLUMNS = 3
WIDTH, HEIGHT = 220, 130
LEFT, TOP, RIGHT, BOTTOM = 52, 28, 18, 30

Curves = Mapping[str, Sequence[float]]


def curves(times: Sequence[float], panels: Mapping[str, Curves]) -> str:
    """The legend takes the place after the last panel."""
    parts = [_panel(times, name, panel) for name, panel in panels.items()]
    parts.append(_legend(list(next(iter(panels.values()), {}))))
    across, down = LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM
    size = f'width="{COLUMNS * across}" height="{-(-len(parts) // COLUMNS) * down}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    ]
    lines.append(f'<rect {size} fill="white"/>')
    for index, part in enumerate(parts):
        x, y = index % COLUMNS * across + LEFT, index // COLUMNS * down + TOP
        lines += [f'<g transform="translate({x} {y})">', *part, "</g>"]
    return "\n".join([*lines, "</svg>", ""])


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, dashes: str, width: int = 2) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stroke = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<polyline points="{path}" fill="none" {stroke}/>'


def _panel(times: Sequence[float], name: str, panel: Curves) -> list[str]:
    top = max(1.0, *(max(curve) for curve in panel.values()))
    parts = [_text(0, -10, name)]
    for part in (0, 0.5, 1):
        y = HEIGHT * (1 - part)
        parts.append(_line([(0, y), (WIDTH, y)], "#ddd", "none", 1))
        parts.append(_text(-6, y + 4, f"{top * part:,.0f}", "end"))
        parts.append(_text(WIDTH * part, HEIGHT + 16, f"{times[-1] * part:g} s", "middle"))
    for curve, style in zip(panel.values(), cycle(STYLES)):
        pairs = zip(times, curve, strict=True)
        parts.append(
            _line([(WIDTH * t / times[-1], HEIGHT * (1 - n / top)) for t, n in pairs], *style)
        )
    return parts


def _legend(names: Sequence[str]) -> list[str]:
    parts = [_text(0, 20, "Branches covered")]
    for row, (name, style) in enumerate(zip(names, cycle(STYLES))):
        y = 44 + 20 * row
        parts += [_line([(0, y), (36, y)], *style), _text(44, y + 4, name)]
    return parts
