"""The ratios as an SVG chart: a bar for each row, peer and thread count, on a logarithmic scale."""

import math
from collections.abc import Sequence
from html import escape

from .report import Result

COLOURS = ("#1d4ed8", "#93b4f8", "#b45309", "#f5c58a")
TICKS = (0.5, 0.75, 1, 1.5, 2, 3, 5)
LEFT, WIDTH, TOP, BAR = 130, 560, 62, 7


def position(ratio: float) -> float:
    clamped = min(max(ratio, TICKS[0]), TICKS[-1])
    return LEFT + WIDTH * math.log(clamped / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(results: Sequence[Result]) -> str:
    rows = list(dict.fromkeys(result.row for result in results))
    series = sorted({(result.peer, result.threads) for result in results})
    pitch = BAR * len(series) + 9
    bottom = TOP + pitch * len(rows)
    parts = [text(LEFT, 16, "The peer's time over tenon's: right of 1, tenon is faster")]
    for index, (peer, threads) in enumerate(series):
        x = 20 + 175 * index
        parts.append(f'<rect x="{x}" y="27" width="10" height="10" fill="{COLOURS[index % 4]}"/>')
        parts.append(text(x + 14, 36, f"{peer}, {threads} thread{'s' * (threads > 1)}"))
    for tick in TICKS:
        colour = "#333" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{position(tick):.0f} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(position(tick), TOP - 8, f"{tick:g}", 'text-anchor="middle"'))
    for index, row in enumerate(rows):
        parts.append(text(LEFT - 8, TOP + pitch * (index + 0.5), row, 'text-anchor="end"'))
    for result in results:
        index = series.index((result.peer, result.threads))
        y = TOP + pitch * rows.index(result.row) + BAR * index
        left, right = sorted((position(1), position(result.ratio)))
        parts.append(
            f'<rect x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="{BAR - 1}" '
            f'fill="{COLOURS[index % 4]}"/>'
        )
        if result.ratio > TICKS[-1]:
            parts.append(text(right + 4, y + BAR - 1, f"{result.ratio:.0f}", 'font-size="8"'))
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 6}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
