"""The measurements as Markdown."""

from collections.abc import Callable, Iterable, Mapping
from statistics import median
from typing import Any

import numpy as np

Measured = list[dict[str, Any]]
Rows = Iterable[Mapping[str, object]]

_PEERS = ("mosec", "Triton")


def report(results: Mapping[str, Any]) -> str:
    setting = results["setting"]
    sections = [
        "poolhouse runs on {device}, and the peer servers run PyTorch {torch} on {peer_device}. "
        "Callers and servers share {cores} cores over loopback. In-process PyTorch runs on the CPU.".format(**setting),
        *(f"{peer} is absent: {reason}." for peer, reason in setting["absent"].items()),
        *(_table(title, rows(results[part])) for part, (title, rows) in _TABLES.items() if part in results),
    ]
    if links := list(_break_even(results)):
        sections.append(_table("The link speed above which `Client` beats in-process PyTorch, ignoring latency", links))
    return "\n\n".join(sections)


def _table(title: str, rows: Rows) -> str:
    rows = list(rows)
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return f"**{title}**\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _figure(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _ms(seconds: float) -> str:
    return _figure(seconds * 1e3)


def _ratio(value: float) -> str:
    return f"{value:.2f}×"


def _each_in_ms(seconds: Mapping[str, float]) -> dict[str, str]:
    return {name: _ms(value) for name, value in seconds.items()}


def _round_trips(measured: Measured) -> Rows:
    for row in measured:
        times = row["seconds"]
        peers = [times[peer] for peer in _PEERS if peer in times]
        yield {
            "input": row["size"],
            **_each_in_ms(times | {"kernel": row["kernel"]}),
            "faster peer / Client": _ratio(min(peers) / times["Client"]) if peers else "no peer",
            "Client / (raw + kernel)": _ratio(times["Client"] / (times["raw socket"] + row["kernel"])),
        }


def _one_http_client(times: dict[str, float]) -> Rows:
    ratio = _ratio(times["poolhouse"] / times["mosec"]) if "mosec" in times else "no peer"
    return [_each_in_ms(times) | {"poolhouse / mosec": ratio}]


def _new_sizes(measured: Measured) -> Rows:
    medians = {name: median(row[name] for row in measured) for name in ("first", "warm")}
    worst = max(measured, key=lambda row: row["first"] - 2 * row["warm"])
    for name, row in {"median": medians, "worst": worst}.items():
        yield {f"of {len(measured)} sizes": name, "first call": _ms(row["first"]), "warm call": _ms(row["warm"])}


def _load(measured: Measured) -> Rows:
    for row in measured:
        yield {"input": row["size"], "callers": row["callers"]} | {
            name: f"{each['per_second']:.0f} ({_ms(each['p50'])}, {_ms(each['p99'])})"
            for name, each in row["servers"].items()
        }


def _resident_boxes(measured: Measured) -> Rows:
    for row in measured:
        ours, theirs = row["seconds"]["Client"], row["seconds"]["PyTorch"]
        yield {
            "operator": row["operator"],
            "Client": _ms(ours),
            "torchvision": _ms(theirs),
            "gain": _ratio(theirs / ours),
        }


def _host_time(measured: Measured) -> Rows:
    for row in measured:
        yield {"input": row["size"], "kernel": _figure(row["kernel"] * 1e6), "added": _figure(row["added"] * 1e6)}


def _operators(measured: Measured) -> Rows:
    for row in measured:
        cells = _each_in_ms(row["seconds"])
        yield {
            "operator": row["operator"],
            "KB in and out": _figure(row["bytes"] / 1e3),
            "PyTorch": cells["PyTorch"],
        } | {
            pool: f"{cells[f'{pool}, NumPy']} / {cells[f'{pool}, torch']}"
            for pool in ("Client", "AsyncClient", "Local")
        }


def _memory(measured: Measured) -> Rows:
    for row in measured:
        ours, plain = (_ratio(row["growth"][writer] / row["bytes"]) for writer in ("Client", "msgpack"))
        yield {"input": row["size"], "Client": ours, "msgpack library, keys reordered": plain}


def _break_even(results: Mapping[str, Any]) -> Rows:
    """A remote call is taken to cost its loopback time, plus its bytes at the link's speed."""
    calls = [
        *((f"max_pool of {row['size']}", row, "Client") for row in results.get("round_trips", [])),
        *((f"{row['operator']}, resident map", row, "Client") for row in results.get("resident_boxes", [])),
        *((row["operator"], row, "Client, NumPy") for row in results.get("operators", []) if row["size"] == "large"),
    ]
    for name, row, remote in calls:
        saved = row["seconds"]["PyTorch"] - row["seconds"][remote]
        speed = _figure(8 * row["bytes"] / saved / 1e9) if saved > 0 else "never"
        yield {"call": name, "MB in and out": _figure(row["bytes"] / 1e6), "Gbit/s": speed}


_TABLES: dict[str, tuple[str, Callable[[Any], Rows]]] = {
    "round_trips": ("Round trips of a max pool, ms", _round_trips),
    "one_http_client": ("4 KB with `http.client` for both, ms", _one_http_client),
    "new_sizes": ("A new image size through `Client`, ms", _new_sizes),
    "load": ("Concurrent callers: calls per second (p50, p99 in ms)", _load),
    "resident_boxes": ("100 boxes on a resident 1 × 256 × 200 × 304 map, ms", _resident_boxes),
    "host_time": ("Host time that a resident call through `Local` adds to its kernel, µs", _host_time),
    "operators": ("Every operator, ms, on NumPy / torch tensors", _operators),
    "memory": ("The server's peak memory for one request, over input + output", _memory),
}
