"""The wide benchmark's results as Markdown."""

import statistics

from qrt_bench import report
from qrt_bench.results import best
from qrt_bench.settings import PEERS, QRT
from qrt_bench.wide.catalogue import GROUPS
from qrt_bench.wide.rows import Row

NOT_INTERLEAVED = "NOT INTERLEAVED: the peers' times are those that an earlier run stored."


def _ratio_cell(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _share_cell(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _cells(row: Row) -> list[str]:
    ours, peer = best(row.entries, QRT), best(row.entries, *PEERS)
    without_time = "refused" if row.refusal else "wrong answers"
    return [
        row.title,
        report.amount(ours.median, "ms") if ours else without_time,
        report.amount(peer.median, "ms") if peer else "",
        _ratio_cell(row.comparison.ratio),
        f"{peer.tool}, {peer.setting}" if peer else "",
        _share_cell(row.reference_share),
    ]


def _total_cells(title: str, rows: list[Row]) -> list[str]:
    ratios = [ratio for row in rows if (ratio := row.comparison.ratio)]
    shares = [row.reference_share for row in rows if row.reference_share is not None]
    return [
        title,
        f"{len(ratios)} of {len(rows)}",
        _ratio_cell(statistics.geometric_mean(ratios) if ratios else None),
        _ratio_cell(min(ratios, default=None)),
        _share_cell(max(shares, default=None)),
    ]


def summary(rows: list[Row], heading: list[str]) -> str:
    groups = {
        f"{name.capitalize()} models": [row for row in rows if row.model in names]
        for name, models in GROUPS.items()
        for names in [{model.name for model in models}]
    }
    totals = [_total_cells(title, own) for title, own in {**groups, "All": rows}.items() if own]
    columns = [QRT, "Faster peer", "Peer / qrt", "Its setting", "qrt in reference kernels"]
    total_columns = ["Rows with a ratio", "Geometric mean", "Least", "Most in reference kernels"]
    parts = [
        *heading,
        report.table(["Faster peer / qrt", *total_columns], totals),
        *(report.table([title, *columns], list(map(_cells, own))) for title, own in groups.items()),
        "\n".join(dict.fromkeys(f"- {r.model} is refused: {r.refusal}" for r in rows if r.refusal)),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def details(row: Row) -> str:
    """Every setting that was timed, and those that failed."""
    left_out = "".join(f"\n- Left out: {setting}" for setting in row.left_out)
    return report.details(row.comparison) + (left_out and f"{left_out}\n")
