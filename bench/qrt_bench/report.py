"""The results as Markdown tables, padded so that they also read well in a terminal."""

from pathlib import Path

from tabulate import tabulate

from qrt_bench.results import Comparison, Entry, Results, Translation, best
from qrt_bench.settings import OPENVINO_WITHOUT_AMX, PEERS, QRT, TRANSLATION_PEERS


def table(header: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, header, tablefmt="github", disable_numparse=True) if rows else ""


def amount(value: float, unit: str) -> str:
    number = f"{value:#.3g}" if 0.001 <= value < 99.95 else f"{value:,.0f}"
    return f"{number}{unit}" if unit in ("%", "x") else f"{number} {unit}"


def _tool_cell(comparison: Comparison, tool: str) -> str:
    if entry := best(comparison.entries, tool):
        return amount(entry.median, comparison.unit)
    return "wrong answers" if any(entry.tool == tool for entry in comparison.entries) else ""


def _comparison_row(comparison: Comparison, tools: list[str]) -> list[str]:
    ratio = comparison.ratio
    return [
        comparison.title,
        *(_tool_cell(comparison, tool) for tool in tools),
        f"{ratio:.2f}x" if ratio else "",
    ]


def _speed_cell(translation: Translation, tool: str) -> str:
    entry = best(translation.entries, tool)
    return f"{1000 / entry.median:,.0f}" if entry else _tool_cell(translation.comparison, tool)


def _lead_cell(translation: Translation, peer: str) -> str:
    ours, theirs = best(translation.entries, QRT), best(translation.entries, peer)
    return f"{theirs.median / ours.median:.2f}x" if ours and theirs else ""


def _translation_table(translations: list[Translation]) -> str:
    peers = TRANSLATION_PEERS
    rows = [
        [
            translation.title,
            *(_speed_cell(translation, tool) for tool in (QRT, *peers)),
            *(_lead_cell(translation, peer) for peer in peers),
        ]
        for translation in translations
    ]
    return table(["INT8, tokens per second", QRT, *peers, *(f"qrt / {p}" for p in peers)], rows)


def summary(results: Results) -> str:
    seen = {entry.tool for comparison in results.comparisons for entry in comparison.entries}
    tools = [tool for tool in (QRT, *PEERS, OPENVINO_WITHOUT_AMX) if tool in seen]
    parts = [
        results.machine,
        table(
            ["INT8 unless stated", *tools, "Better peer / qrt"],
            [_comparison_row(comparison, tools) for comparison in results.comparisons],
        ),
        _translation_table(results.translations),
        table(
            ["qrt alone", "Measured"],
            [[f.title, amount(f.value, f.unit)] for f in results.figures],
        ),
        *results.notes,
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _entry_row(entry: Entry, unit: str) -> list[str]:
    error = f"{entry.error:.2g}" + ("" if entry.is_right else ", too large to count")
    return [entry.tool, entry.setting, amount(entry.median, unit), error]


def details(comparison: Comparison) -> str:
    """Every setting that was tried."""
    rows = [_entry_row(entry, comparison.unit) for entry in comparison.entries]
    return table([comparison.title, "Setting", "Median", "Relative error"], rows) + "\n"


def publish(page: Path, command: str, text: str) -> None:
    """Puts `text` between the page's two marks for the command."""
    marks = f"<!-- {command} begins -->", f"<!-- {command} ends -->"
    before, begins, rest = page.read_text(encoding="utf-8").partition(marks[0])
    _, ends, after = rest.partition(marks[1])
    if not ends:
        raise RuntimeError(f"{page} lacks the lines {marks[0]} and {marks[1]}")
    page.write_text(f"{before}{begins}\n\n{text}\n{ends}{after}", encoding="utf-8")
