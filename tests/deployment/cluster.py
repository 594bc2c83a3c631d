"""The shipped HAProxy configuration before real servers, which it finds through a DNS server, all on loopback."""

import random
import signal
import sys
from contextlib import ExitStack

import httpx
from prometheus_client.parser import text_string_to_metric_families

import poolhouse
from tests.deployment.programs import ROOT, background, is_ready
from tests.servers import accepts_connections, wait_until

KEY = "cluster-key"
_DOMAIN = "poolhouse.test"


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.replicas = {}
        self._folder, self._addresses = folder, {}
        # The configuration fixes the replicas' port, so each process gets an address of its own.
        self._unused = (f"127.{subnet}.0.{host}" for subnet in [random.randrange(1, 255)] for host in range(1, 255))
        self._dns_address, self._proxy_address = next(self._unused), next(self._unused)
        self.url = f"http://{self._proxy_address}:8000"

    def start_proxy(self):
        hosts, resolver = self._folder / "hosts", self._folder / "resolv.conf"
        hosts.touch()
        resolver.write_text(f"nameserver {self._dns_address}\n")
        dnsmasq = [
            *("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--user=root"),
            *("--no-resolv", "--no-hosts", f"--addn-hosts={hosts}", f"--local=/{_DOMAIN}/"),
            *("--bind-interfaces", f"--listen-address={self._dns_address}"),
        ]
        self._dns = self.enter_context(background(*dnsmasq, ready=lambda: accepts_connections((self._dns_address, 53))))
        # In its own mount namespace, so that only HAProxy sees this resolv.conf.
        script = 'mount --bind "$1" /etc/resolv.conf && exec haproxy -W -db -f "$2"'
        self.enter_context(
            background(
                *("unshare", "--mount", "sh", "-c", script, "sh", resolver, ROOT / "deploy/haproxy/haproxy.cfg"),
                env={"REPLICA_DOMAIN": _DOMAIN, "PROXY_BIND": f"{self._proxy_address}:8000"},
                ready=lambda: accepts_connections((self._proxy_address, 8000)),
            )
        )

    def start_replicas(self, *names):
        """Each at a new address, as a restarted pod would be. Returns once the proxy routes to them."""
        for name in names:
            address = self._addresses[name] = next(self._unused)
            self.replicas[name] = self.enter_context(
                background(
                    *(sys.executable, "-m", "poolhouse_service", "serve", "--host", address, "--replica", name),
                    env={"POOLHOUSE_API_KEY": KEY},
                    ready=lambda address=address: is_ready(f"http://{address}:8000"),
                )
            )
        records = [f"{address} {name}.{_DOMAIN}\n" for name, address in self._addresses.items()]
        (self._folder / "hosts").write_text("".join(records))
        self._dns.send_signal(signal.SIGHUP)
        for name in names:
            wait_until(lambda name=name: self._routes_to(name))

    def client(self, key=KEY, **options):
        return poolhouse.Client(self.url, key, **options)

    def answered(self, name, operator):
        """How many such calls the replica has served."""
        reply = httpx.get(f"http://{self._addresses[name]}:8000/metrics", **_options()).raise_for_status()
        return sum(
            sample.value
            for family in text_string_to_metric_families(reply.text)
            for sample in family.samples
            if sample.name == "poolhouse_requests_total" and sample.labels == {"operator": operator, "status": "200"}
        )

    def _routes_to(self, name):
        """Without the replica header, so that waiting does not rely on the routing under test."""
        body = {"tensor": {"dtype": "uint8", "shape": [1, 1, 1, 1], "data": [0]}, "ttl": 1}
        reply = httpx.post(f"{self.url}/v1/tensors", json=body, **_options())
        assert reply.is_success or reply.status_code == 503, reply.text
        return reply.is_success and reply.json()["id"].startswith(f"{name}.")


def _options():
    return {"headers": {"Authorization": f"Bearer {KEY}"}, "trust_env": False, "timeout": 30}
