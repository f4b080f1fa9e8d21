"""An SVG bar chart of how many times faster qrt is than the faster peer."""

from html import escape

from qrt_bench.results import Results

WIDTH = 760
LABEL_WIDTH = 330
BAR_SPACE = 370
TOP = 56
PITCH = 26
BAR_HEIGHT = 16
BASELINE = 13  # of text, from the top of its bar
GAP = 8
INK, FASTER, SLOWER = "#24292f", "#2b6cb0", "#c05621"


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _bar(top: int, title: str, ratio: float, scale: float) -> list[str]:
    length = ratio * scale
    colour = FASTER if ratio >= 1 else SLOWER
    return [
        _text(LABEL_WIDTH - GAP, top + BASELINE, title, 'text-anchor="end"'),
        f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.0f}" height="{BAR_HEIGHT}" '
        f'fill="{colour}"/>',
        _text(LABEL_WIDTH + max(length, scale) + GAP, top + BASELINE, f"{ratio:.2f}x"),
    ]


def svg(results: Results) -> str:
    bars = [(c.title, c.ratio) for c in results.comparisons if c.ratio and c.unit == "ms"]
    scale = BAR_SPACE / max([1, *(ratio for _, ratio in bars)])
    bottom = TOP + PITCH * len(bars)
    parity = LABEL_WIDTH + scale
    heading = "qrt's speed, relative to the faster of ONNX Runtime and OpenVINO"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + PITCH}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(WIDTH / 2, PITCH, heading, 'text-anchor="middle" font-size="15" font-weight="bold"'),
    ]
    for index, (title, ratio) in enumerate(bars):
        lines += _bar(TOP + PITCH * index, title, ratio, scale)
    lines += [
        f'<path d="M{parity:.0f} {TOP - GAP}V{bottom}" stroke="{INK}" stroke-dasharray="4 3"/>',
        _text(parity, bottom + BASELINE, "the faster peer", 'text-anchor="middle"'),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
