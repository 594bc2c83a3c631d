import json
import re
from pathlib import Path

from poolhouse_service.settings import ServerSettings
from tests.servers import wait_until
from tests.service.calls import pool_body
from tests.service.samples import SMALL, SMALL_BODY

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_requests_are_counted_by_operator_and_status(caller):
    def counts():
        answered = [caller.metric("requests_total", operator="max_pool", status=code) for code in ("200", "422")]
        return [*answered, caller.metric("program_lookups_total", source="memory")]

    before = counts()
    for taps in (2, 2, 7):
        caller.post(pool_body(SMALL, kernel_size=taps))
    succeeded, refused, hits = (now - then for now, then in zip(counts(), before, strict=True))
    assert (succeeded, refused) == (2, 1)
    assert hits >= 2


def test_every_phase_is_timed(caller, team):
    team.delete(team.put(SMALL))  # a CPU copies its input only to keep it
    for phase in ("receive", "queue", "compile", "upload", "kernel", "download"):
        assert caller.metric("phase_seconds_count", phase=phase), phase
    timing = dict(re.findall(r"(\w+);dur=([\d.]+)", caller.post(SMALL_BODY).headers["Server-Timing"]))
    assert {"receive", "queue", "kernel", "download"} < timing.keys()
    assert 0 < float(timing["kernel"]) < float(timing["total"])


def test_a_request_has_an_id_in_its_reply_and_the_json_log(guarded, caller):
    made, other = (caller.post(SMALL_BODY).headers["X-Request-Id"] for _ in range(2))
    assert made != other
    assert caller.post(b"\xc1", headers={"X-Request-Id": "mine-1"}).headers["X-Request-Id"] == "mine-1"
    wait_until(lambda: "mine-1" in guarded.log)
    lines = {line.get("request_id"): line for line in map(json.loads, guarded.log.splitlines())}
    assert (lines[made]["operator"], lines[made]["status"]) == ("max_pool", 200)
    assert (lines["mine-1"]["status"], lines["mine-1"]["code"]) == (400, "malformed")


def test_the_text_log_has_failures_alone_by_default(impatient):
    impatient.get("/healthz", {"X-Request-Id": "went-well"})
    impatient.get("/nowhere", {"X-Request-Id": "went-badly"})
    wait_until(lambda: "request_id=went-badly operator=other status=404" in impatient.server.log)
    assert "went-well" not in impatient.server.log


def test_the_manual_has_every_setting():
    assert set(re.findall(r"^\| `POOLHOUSE_(\w+)` \| \S", MANUAL, re.MULTILINE)) == {
        name.upper() for name in ServerSettings.model_fields
    }


def test_the_manual_has_every_metric(caller):
    served = {family.name for family in caller.metric_families() if family.name.startswith("poolhouse_")}
    listed = re.findall(r"^\| `(poolhouse_\w+?)(?:_total)?` \|", MANUAL, re.MULTILINE)
    assert set(listed) == {name for name in served if not name.endswith("_created")}
