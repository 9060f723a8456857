"""Charts as inline SVG. A page holds hundreds, which matplotlib would take many seconds over."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup, escape
from rich.cells import cell_len

from tabdoor_ray.results.plots.chart import Boxes, Chart, Dots, Line, Mark, Name, Point
from tabdoor_ray.results.wording import printable

_TOP, _BOTTOM, _GAP, _LABEL = 8, 34, 6, 14
_LETTER = 0.6  # of the font's size: a generous mean width
_CORNERS = {
    "D": [(0, -1.25), (1.25, 0), (0, 1.25), (-1.25, 0)],
    ">": [(-1, -1.1), (1.2, 0), (-1, 1.1)],
    "<": [(1, -1.1), (-1.2, 0), (1, 1.1)],
    "^": [(-1.1, 1), (0, -1.2), (1.1, 1)],
    "v": [(-1.1, -1), (0, 1.2), (1.1, -1)],
}


@dataclass(frozen=True)
class _Frame:
    """Where a chart's data lies, in pixels."""

    chart: Chart
    left: float
    right: float
    bottom: float

    def x(self, value: float) -> float:
        return round(self.left + self.chart.x.place(value) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - self.chart.y.place(value) * (self.bottom - _TOP), 1)

    def at(self, point: Point) -> Point:
        return self.x(point[0]), self.y(point[1])


def svg(chart: Chart) -> Markup:
    """Text takes the colour of the page around it."""
    (width, height), font = chart.size, 13 if chart.margin else 10.5
    left, right = (
        font * _LETTER * max(map(cell_len, texts), default=0) + _GAP
        for texts in (chart.y.ticks.values(), chart.margin)
    )
    frame = _Frame(
        chart, left + _LABEL * bool(chart.y.label), width - right - _GAP, height - _BOTTOM
    )
    parts = [*_axes(frame), *(_mark(mark, frame) for mark in chart.marks)]
    name = _safe(f"{chart.title} {chart.y.label or 'Thresholds'} by {chart.x.label}".strip())
    return Markup(
        f'<svg viewBox="0 0 {width} {height}" width="{width}" role="img" aria-label="{name}" '
        f'font-size="{font}" fill="currentColor" text-anchor="middle">{"".join(parts)}</svg>'
    )


def swatch(mark: Mark) -> Markup:
    """Return a mark as its legend shows it."""
    shown = ""
    match mark:
        case Dots():
            shown = _dots(mark, [(9, 6)])
        case Line():
            shown = _line(mark, [(0, 6), (18, 6)])
        case Boxes():
            shown = _boxes(mark, [((2, 0), (16, 12))])
    return Markup(f'<svg width="18" height="12" aria-hidden="true">{shown}</svg>')


def _axes(frame: _Frame) -> Iterator[str]:
    chart, left, right, bottom = frame.chart, frame.left, frame.right, frame.bottom
    grid = [f"M{frame.x(at)} {_TOP}V{bottom}" for at in chart.x.ticks if chart.x.grid]
    grid += [f"M{left:g} {frame.y(at)}H{right:g}" for at in chart.y.ticks]
    yield f'<path d="{"".join(grid)}" stroke="currentColor" opacity=".09"/>'
    yield f'<path d="M{left:g} {bottom}H{right:g}" stroke="currentColor" opacity=".3"/>'
    yield '<g opacity=".7" font-size="10.5">'
    yield from (_text(frame.x(at), bottom + 14, text) for at, text in chart.x.ticks.items())
    yield _text((left + right) / 2, bottom + 29, chart.x.label)
    yield _text(-(bottom + _TOP) / 2, 9, chart.y.label, ' transform="rotate(-90)"')
    yield f'</g><g text-anchor="end" opacity="{1 if chart.margin else 0.7}">'
    yield from (_text(left - _GAP, frame.y(at) + 4, text) for at, text in chart.y.ticks.items())
    yield '</g><g text-anchor="start" opacity=".8">'
    for at, text in zip(chart.y.ticks, chart.margin, strict=False):
        yield _text(right + 2 * _GAP, frame.y(at) + 4, text)
    yield "</g>"


def _mark(mark: Mark, frame: _Frame) -> str:
    match mark:
        case Dots():
            return _dots(mark, [frame.at(point) for point in mark.points])
        case Line():
            return _line(mark, [frame.at(point) for point in mark.points])
        case Boxes():
            return _boxes(mark, [(frame.at(a), frame.at(b)) for a, b in mark.corners])
        case Name():
            x, y = frame.at(mark.point)
            return _text(x, y - 8, mark.text, ' opacity=".8"')


def _dots(dots: Dots, points: list[Point]) -> str:
    shapes, r = [], dots.radius
    for x, y in points:
        corners = " ".join(f"{x + r * a:g},{y + r * b:g}" for a, b in _CORNERS.get(dots.shape, ()))
        shapes.append(
            f'<polygon points="{corners}"/>' if corners else f'<circle cx="{x}" cy="{y}" r="{r}"/>'
        )
    tip = f"<title>{_safe(dots.tip)}</title>" if dots.tip else ""
    return f'<g fill="{dots.colour}" fill-opacity="{dots.opacity}">{tip}{"".join(shapes)}</g>'


def _line(line: Line, points: list[Point]) -> str:
    dashes = ' stroke-dasharray="4 3"' * line.dashed
    return (
        f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" '
        f'stroke="{line.colour}" stroke-width="{line.width}" opacity="{line.opacity}"{dashes}/>'
    )


def _boxes(boxes: Boxes, corners: list[tuple[Point, Point]]) -> str:
    path = "".join(f"M{x0} {y0}H{x1}V{y1}H{x0}Z" for (x0, y0), (x1, y1) in corners)
    return f'<path d="{path}" fill="{boxes.colour}" opacity="{boxes.opacity}"/>'


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{attributes}>{_safe(text)}</text>' if text else ""


def _safe(text: str) -> str:
    return str(escape(printable(text)))
