"""The kernel benchmark's results as Markdown tables and a chart."""

from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]

_PEERS = {"eager": "PyTorch", "compile": "`torch.compile`", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def speedup(row: Row, peers: Iterable[str] = _PEERS, clock: str = "device", ours: str = "poolhouse") -> float | None:
    """Against the fastest of those peers that ran the row."""
    times = row[clock]
    theirs = [times[peer] for peer in peers if peer in times]
    return min(theirs) / times.get(ours, times["poolhouse"]) if theirs else None


def share_of_floor(row: Row) -> float:
    return row["floor"] / row["device"]["poolhouse"]


def _mean_and_least(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"{geometric_mean(known):.2f}× ({min(known):.2f}×)" if known else ""


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(cells) + " |" for cells in [header, ["---"] + ["--:"] * (len(header) - 1), *lines]
    )


def summary(rows: list[Row]) -> str:
    groups = {
        suite: [row for row in rows if row["suite"] == suite] for suite in dict.fromkeys(r["suite"] for r in rows)
    }
    standard = groups.get("standard", [])
    groups |= {
        f"standard: {kind}": [row for row in standard if row["region"] == (kind == "regions")]
        for kind in ("windows", "regions")
    }
    lines = [
        [
            name,
            str(len(some)),
            _mean_and_least(speedup(row, ["eager"]) for row in some),
            _mean_and_least(map(speedup, some)),
            _mean_and_least(speedup(row, clock="wall") for row in some),
            f"{geometric_mean(map(share_of_floor, some)):.0%}",
        ]
        for name, some in sorted(groups.items())
        if some
    ]
    if regions := groups["standard: regions"]:
        later = [
            _mean_and_least(speedup(row, peers, clock, "later queries") for row in regions)
            for peers, clock in ((["eager"], "device"), (_PEERS, "device"), (_PEERS, "wall"))
        ]
        lines.append(["standard: regions, later queries", str(len(regions)), *later, ""])
    return _table(
        ["rows", "count", "against PyTorch", "against the best peer", "the same, whole call", "share of floor"], lines
    )


def details(rows: list[Row]) -> str:
    def microseconds(seconds: float | None) -> str:
        return f"{seconds * 1e6:,.0f}" if seconds else "–"

    def line(row: Row) -> list[str]:
        times, ratio = row["device"], speedup(row)
        ours = microseconds(times["poolhouse"]) + (
            f" ({microseconds(times['later queries'])})" if "later queries" in times else ""
        )
        verdict = "–" if ratio is None else f"{ratio:.2f}×" if ratio >= 1 else f"**{ratio:.2f}×**"
        others = [microseconds(times.get(peer)) for peer in peers]
        name = f"{row['name']} {row['dtype']} {row['layout']}"
        return [
            name,
            ours,
            microseconds(row["wall"]["poolhouse"]),
            *others,
            microseconds(row["floor"]),
            verdict,
            f"{share_of_floor(row):.0%}",
        ]

    peers = [peer for peer in _PEERS if any(peer in row["device"] for row in rows)]
    return _table(
        ["µs", "poolhouse", "whole call", *(_PEERS[peer] for peer in peers), "floor", "speed-up", "of floor"],
        map(line, rows),
    )


def report(results: dict[str, Any]) -> str:
    device, rows = results["device"], results["rows"]
    parts = [
        f"{device['name']}, {device['platform']} {device['driver']}, PyTorch {results['torch']}. "
        f"Copy bandwidth {results['bandwidth'] / 1e9:,.0f} GB/s. Untuned seed {results['seed']}.",
        "Geometric means, with the worst row in brackets:",
        summary(rows),
    ]
    for suite in dict.fromkeys(row["suite"] for row in rows):
        parts += [f"### {suite.capitalize()}", details([row for row in rows if row["suite"] == suite])]
    return "\n\n".join(parts)


def chart(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if row["suite"] == "standard"][::-1]
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [f"{row['name']} {row['dtype']} {row['layout']}" for row in rows]
    axes.barh(names, [1 / share_of_floor(row) for row in rows], color="#1f77b4", label="poolhouse")
    for (peer, label), marker, color in zip(
        _PEERS.items(), "oDs^", ["#d62728", "#ff7f0e", "#2ca02c", "#9467bd"], strict=True
    ):
        if points := [(row["device"][peer] / row["floor"], i) for i, row in enumerate(rows) if peer in row["device"]]:
            axes.scatter(*zip(*points, strict=True), s=16, marker=marker, color=color, label=label.strip("`"), zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.3, None), ylim=(-1, len(rows)), title=results["device"]["name"])
    axes.set_xlabel("time, in multiples of the memory floor (less is better)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="y", labelsize=8)
    axes.legend(loc="upper right", fontsize=8)
    figure.savefig(path, dpi=110)
