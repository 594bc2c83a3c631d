"""Seeded requests that are malformed or extreme.

Mutations leave out small legal windows and other element types, since each would cost a compile.
Requests that vary those are dry runs.
"""

import copy
import gzip
import json
import random
import zlib
from typing import NamedTuple

import msgpack
import numpy as np

from tests.checks import random_boxes, random_tensor
from tests.service.calls import chunk, head, tensor

LONGEST = 2**31 - 1
SIZES = [65, 1000, 2**16, 2**20, 2**24 + 1, 2**30, LONGEST - 1, LONGEST]
NUMBERS = [0, -1, 0.5, -0.0, 1e-45, 5e-324, 3e38, 1e308, -1e308, float("nan"), float("inf"), -LONGEST, 2**31, 2**32]
NUMBERS += [2**40, 2**63 - 1, -(2**63), 2**64 - 1]
TEXTS = ["", "same", "nan", "1e999", "[", "9" * 5000, "\0", "é\u2028\U0001f600", "a\r\nb: c", '" -DX=1 "', "a.b"]
OTHERS = [None, True, False, [], {}, [[]], [None], {"id": "a.b"}, b"", b"\xff" * 20, msgpack.ExtType(5, b"x")]
OTHERS += [msgpack.Timestamp(2**40), {1: 2}, json.loads("[" * 50 + "]" * 50), [0] * 3000]
FIELDS = ["kernel_size", "stride", "padding", "dilation", "output_size", "divisor_override", "p", "sampling_ratio"]
FIELDS += ["spatial_scale", "canonical_scale", "canonical_level", "output_scale", "output_zero_point", "scale"]
FIELDS += ["zero_point", "ttl", "keep", "dry_run", "id", "layout", "index_scope", "data", "binary_data_size", "\n"]
DTYPES = ["float32", "float16", "bfloat16", "float64", "uint8", "int8", "int16", "uint16", "int32", "int64", "uint64"]
PATHS = ["/", "*", "//", "/v1/pool/", "/v1/tensors/%00", "/v1/tensors/" + "a" * 5000, "/v1/tensors/%ff%0d%0a", "/v2"]
PATHS += ["/v2/models/%ed%a0%80", "/v2/models/max_pool/versions/9/infer", "/v2/models/roi_align", "/healthz?%", "/docs"]
PATHS += ["/docs/static/%00", "/docs/static/" + "a" * 5000, "/docs/static/../x", "/docs/static/favicon.png", "/\xff"]
PATHS += ["/docs/static", "/v2/repository/index", "/v1/devices", "/readyz"]
METHODS = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "CONNECT", "BREW", ""]
HEADERS = {
    "Host": [None, "", "[", "::", "localhost:x", "\xff"],
    "Content-Type": [None, "", "text/plain", "application/json;;", "\xff"],
    "Content-Length": [None, "", "-1", "0", "1", "1e3", "9" * 19, "9" * 50, "0" * 5000 + "7", "3, 3"],
    "Content-Encoding": ["gzip", "deflate", "br", "gzip, gzip", ""],
    "Transfer-Encoding": ["chunked", "gzip", "identity", ""],
    "Accept": ["application/json", "*/*", "\xff"],
    "Accept-Encoding": ["gzip", "deflate"],
    "Expect": ["100-continue", "nothing"],
    "Connection": ["close", "upgrade\r\nUpgrade: h2c", "upgrade\r\nUpgrade: websocket"],
    "Authorization": ["", "Bearer", "\xff"],
    "X-Request-Id": ["", "\x7f", "a b", "a" * 100_000],
    "Inference-Header-Content-Length": ["0", "-1", "5", "9" * 18, "\xb2"],
    "Range": ["bytes=5-1", "bytes=0-0,2-3", "bytes=99999999-", "x"],
    "If-Modified-Since": ["x", "Mon, 99 Jan 99999 00:00:00 GMT"],
}

MAPS = random_tensor((1, 2, 6, 6))
BOXES = random_boxes(2, 1, 6, 6)
REGIONS = {"boxes": tensor(BOXES), "output_size": [2, 2]}
CORNERS = np.arange(36, dtype=np.uint32).reshape(6, 6)[::2, ::2] + np.zeros((1, 2, 1, 1), np.uint32)
QUANTIZED = tensor(random_tensor(MAPS.shape, "uint8")) | {"scale": 0.5, "zero_point": 3}
SOUND = [  # route, model, fields
    ("pool", "max_pool", {"input": tensor(MAPS), "mode": "max", "kernel_size": [2, 2], "padding": [[0, 0], [0, 0]]}),
    ("pool", "avg_pool", {"input": QUANTIZED, "mode": "avg", "kernel_size": 65, "stride": 65, "padding": 32}),
    ("pool", "lp_pool", {"input": tensor(MAPS), "mode": "lp", "p": 3, "kernel_size": 65, "padding": "same"}),
    ("pool", "adaptive_max_pool", {"input": tensor(MAPS), "mode": "max", "output_size": [4, 4]}),
    ("unpool", "max_unpool", {"input": tensor(MAPS[..., :3, :3]), "indices": tensor(CORNERS), "kernel_size": [2, 2]}),
    ("roi_pool", "roi_pool", {"input": tensor(MAPS), **REGIONS, "boxes": BOXES.tolist()}),
    ("roi_align", "roi_align", {"input": tensor(MAPS), **REGIONS}),
    (
        "multiscale_roi_align",
        "multiscale_roi_align",
        {"inputs": [tensor(MAPS), tensor(MAPS[..., :3, :3])], **REGIONS, "spatial_scales": [1, 0.5]},
    ),
    ("tensors", "max_pool", {"tensor": tensor(MAPS), "ttl": 0.1}),
]


class Case(NamedTuple):
    """If it is not `framed`, its HTTP is itself unsound, and the server may just hang up."""

    kind: str
    data: bytes
    framed: bool = True


def hostile_case(seed, number):
    rng = random.Random(f"{seed} {number}")
    makers = {_mutated: 30, _inference: 20, _extreme: 20, _damaged: 15, _odd_http: 15}
    return rng.choices(list(makers), list(makers.values()))[0](rng)


def _value(rng):
    value = rng.choice(rng.choice([SIZES, NUMBERS, NUMBERS, TEXTS, OTHERS]))
    return copy.deepcopy([value] * rng.randint(1, 6) if rng.random() < 0.15 else value)


def _mutate(rng, tree):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        node = tree
        while node:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.7):
                break
            node = node[key]
        action = rng.random()
        if isinstance(node, dict) and (action < 0.3 or not node):
            node[rng.choice(FIELDS)] = _value(rng)
        elif action < 0.4:
            del node[key]
        else:
            node[key] = _value(rng)
    return tree


def _listed(tree):
    """The same request with its tensors' data as JSON numbers."""
    if isinstance(tree, list):
        return [_listed(item) for item in tree]
    if isinstance(tree, dict):
        if "data" in tree:
            return tree | {"data": np.frombuffer(tree["data"], tree["dtype"]).tolist(), "shape": list(tree["shape"])}
        return {key: _listed(value) for key, value in tree.items()}
    return tree


def _json(tree):
    return json.dumps(tree, default=repr).encode()


def _framed(kind, path, body, headers=None):
    return Case(kind, head(path, len(body), headers) + body)


def _native(rng, change):
    route, _, fields = rng.choice(SOUND)
    if rng.random() < 0.6:
        return f"/v1/{route}", msgpack.packb(change(copy.deepcopy(fields))), {}
    return f"/v1/{route}", _json(change(_listed(fields))), {"Content-Type": "application/json"}


def _mutated(rng):
    return _framed("mutated /v1", *_native(rng, lambda fields: _mutate(rng, fields)))


def _inference_parts(rng, change):
    _, model, fields = rng.choice(SOUND)
    is_binary, inputs, parameters, binary = rng.random() < 0.5, [], {}, b""
    for name, value in (fields | ({"boxes": tensor(BOXES)} if "boxes" in fields else {})).items():
        if name == "inputs" or isinstance(value, dict):
            named = {f"input_{i}": level for i, level in enumerate(value)} if name == "inputs" else {name: value}
            for label, given in named.items():
                datatype = given["dtype"].replace("float", "fp").upper()
                data = {"binary_data_size": len(given["data"])}
                contents = {"parameters": data} if is_binary else {"data": _listed(given)["data"]}
                inputs.append({"name": label, "datatype": datatype, "shape": list(given["shape"]), **contents})
                binary += given["data"] * is_binary
        elif name != "mode":
            parameters[name] = json.dumps(value) if isinstance(value, list) else value
    outputs = [{"name": "output", "parameters": {"binary_data": is_binary}}]
    text = _json(change({"id": "a", "inputs": inputs, "parameters": parameters, "outputs": outputs}))
    headers = {"Inference-Header-Content-Length": len(text)} if is_binary else {}
    return f"/v2/models/{model}/infer", text + binary, headers


def _inference(rng):
    return _framed("mutated /v2", *_inference_parts(rng, lambda fields: _mutate(rng, fields)))


def _extreme(rng):
    """Fields that fit together, but at the far ends of their ranges."""
    route, _, fields = rng.choice(SOUND)
    fields, is_dry = copy.deepcopy(fields), rng.random() < 0.4

    def size():
        return rng.choice(SIZES + [1, 2, 3, 7] * 4 * is_dry)

    def pair():
        return [size(), size()]

    if "boxes" in fields:
        corners = [0, 1, 5.5, -3, 2**24, -(2**24), 1e6, 1e-30]
        fields["boxes"] = [[0, *rng.choices(corners, k=4)] for _ in range(rng.choice([0, 1, 3]))]
        fields["output_size"] = rng.choice([1, 7, [1, size()], pair()])
        if route != "roi_pool":
            fields["sampling_ratio"] = rng.choice([-LONGEST, 0, 0, size()])
        if route != "multiscale_roi_align":
            fields["spatial_scale"] = rng.choice([1, 1, 1e-38, 1e-45, 1e30, 2**-24])
    elif "kernel_size" in fields:
        taps = fields["kernel_size"] = rng.choice([pair(), [65, size()]])
        fields["stride"] = rng.choice([None, pair(), 1])
        fields["padding"] = rng.choice(
            ["same", [n // 2 for n in taps], [[n - 1, rng.choice([0, n - 1])] for n in taps]]
        )
        if route == "unpool":
            fields["output_size"] = rng.choice([None, 6, pair()])
        else:
            fields |= {"dilation": rng.choice([1, 1, pair()]), "ceil_mode": rng.random() < 0.3}
    elif "output_size" in fields:
        fields["output_size"] = [rng.choice([None, 1, size()]), size()]

    is_empty = not is_dry and rng.random() < 0.2
    if is_dry or is_empty:
        shape = [rng.choice([0, size()]), size(), *pair()]
        shape[rng.randrange(2)] *= is_dry
        described = {"shape": shape} | ({"dtype": rng.choice(DTYPES), "data": None} if is_dry else {"data": b""})
        for given in [*fields.values(), *fields.get("inputs", [])]:
            if isinstance(given, dict):
                given |= described
    headers = {"Accept": "application/json"} if rng.random() < 0.2 else {}
    return _framed("extreme", f"/v1/{route}", msgpack.packb(fields | {"dry_run": is_dry}), headers)


def _sound_parts(rng):
    return rng.choice([_native, _inference_parts])(rng, lambda fields: fields)


def _damage(rng, data):
    at = rng.randrange(len(data))
    insertions = [
        b"\xdd\xff\xff\xff\xff",
        b"\xdf\xff\xff\xff\xff",
        b"\xc6\xff\xff\xff\xff",
        b"\xc1",
        b"\\ud800",
        b"\xff",
    ]
    nests = [b"\x91" * 5000, b"[" * 5000, b"\x81\xa1a" * 3000, b'{"a":' * 3000]
    return rng.choice(
        [
            data[:at],
            data[at:],
            data + data,
            data[:at] + rng.randbytes(1) + data[at + 1 :],
            data[:at] + rng.choice(insertions + nests) + data[at:],
            rng.randbytes(rng.randrange(64)),
        ]
    )


def _damaged(rng):
    path, body, headers = _sound_parts(rng)
    if rng.random() < 0.2:
        coding, compress = rng.choice([("gzip", lambda data: gzip.compress(data, mtime=0)), ("deflate", zlib.compress)])
        body, headers = compress(body), headers | {"Content-Encoding": coding}
    return _framed("damaged body", path, _damage(rng, body), headers)


def _odd_http(rng):
    path, body, headers = _sound_parts(rng)
    sound = head(path, len(body), headers) + body
    odd = {name: rng.choice(HEADERS[name]) for name in rng.sample(list(HEADERS), rng.randint(1, 2))}
    chunked = head(path, None, headers | {"Transfer-Encoding": "chunked"}) + chunk(body[:9]) + chunk(body[9:])
    data = rng.choice(
        [
            head(path, len(body), headers | odd) + body,
            head(path, len(body), headers | odd) + body,
            head(rng.choice(PATHS), 0, odd if rng.random() < 0.5 else {}, rng.choice(["GET", rng.choice(METHODS)])),
            chunked
            + rng.choice([b"0\r\n\r\n", b"0\r\nTrailer: x\r\n\r\n", b"-1\r\n", b"f" * 20 + b"\r\n", b"5\r\nab"]),
            sound * rng.randint(1, 3) + _damage(rng, sound),
            _damage(rng, sound),
        ]
    )
    return Case("odd HTTP", data, framed=False)
