"""The shipped rules and dashboard, in a real Prometheus that scrapes two daemons."""

import contextlib
import json
import math
import os
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import yaml
from daemon import Daemon
from demo import send_labelled, start_traffic
from loggers import kserve_headers
from programs import ROOT
from promtool import promtool
from upstream import Proxy, Upstream

DEPLOY = ROOT / "deploy"
# The seconds that stand for one minute of the rules. QIPF_MINUTE=60 runs them unchanged.
MINUTE = float(os.environ.get("QIPF_MINUTE", "1"))


def minutes(count):
    return f"{round(count * MINUTE * 1000)}ms"


def write_configuration(folder, daemons):
    rules = (DEPLOY / "prometheus/rules.yml").read_text()
    scaled = re.sub(r"(\[|for: )(\d+)m", lambda found: found[1] + minutes(int(found[2])), rules)
    (folder / "rules.yml").write_text(scaled)
    settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    settings["global"] = dict.fromkeys(settings["global"], minutes(0.5))
    targets = [daemon.url.removeprefix("http://") for daemon in daemons]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))


@contextlib.contextmanager
def prometheus(folder, daemons):
    """Yields a function that returns the values of an instant query."""
    write_configuration(folder, daemons)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        form = urllib.parse.urlencode({"query": expression}).encode()
        with urllib.request.urlopen(f"http://{address}/api/v1/query", form, timeout=30) as reply:
            return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    command = ["prometheus", f"--web.listen-address={address}", *flags]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            deadline = time.monotonic() + 60 + MINUTE
            while not scraping(query, len(daemons)):
                assert time.monotonic() < deadline, "Prometheus did not scrape the daemons"
                time.sleep(0.2)
            yield query
        finally:
            server.kill()


def scraping(query, count):
    try:
        return query("sum(up)") == [count]
    except OSError:
        return False


def send_traffic(daemons, unfamiliar):
    """Lasts a whole window of the rules, and then their wait."""
    options = {"unfamiliar": unfamiliar, "rate": 100 / MINUTE, "seconds": 21 * MINUTE}
    clients = [start_traffic(each.url, seed=seed, **options) for seed, each in enumerate(daemons)]
    assert [client.wait() for client in clients] == [0] * len(daemons)


def send_misfit_event(daemon):
    daemon.post("/v1/events", {"predictions": [[0.5]]}, kserve_headers("x", "fashion"))


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    queries = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", [])]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            queries.append(re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1])
    values = {"__rate_interval": minutes(10), "namespace": ".*", "job": "qipf", "model": "fashion"}
    return [re.sub(r"\$(\w+)", lambda found: values[found[1]], each) for each in queries]


def test_the_rules_pass_their_unit_tests():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", ROOT / "tests/deploy/rules_test.yml")


def test_the_rules_name_only_metrics_that_the_daemon_has(models, tmp_path):
    with (
        Upstream(lambda _: {}) as upstream,
        Proxy(models, upstream, "--record", tmp_path / "record") as daemon,
    ):
        send_labelled(daemon)
        assert start_traffic(daemon.url, seconds=0).wait() == 0
        send_misfit_event(daemon)
        with urllib.request.urlopen(f"{daemon.url}/metrics", timeout=30) as reply:
            metrics = reply.read().decode()
    promtool("check", "metrics", text=metrics)
    named = set(re.findall(r"(?<!:)\bqipf_\w+", (DEPLOY / "prometheus/rules.yml").read_text()))
    assert named
    assert named <= set(re.findall(r"^\w+", metrics, re.MULTILINE))


def test_drift_fires_on_a_fifth_of_unfamiliar_traffic_and_the_dashboard_has_data(models, tmp_path):
    record = ["--record", tmp_path / "record"]
    with (
        Daemon(models, *record) as a,
        Upstream(lambda _: {}) as upstream,
        Proxy(models, upstream, *record) as b,
        prometheus(tmp_path, [a, b]) as query,
    ):
        send_traffic([a, b], unfamiliar=0)
        [share] = query("model:qipf_unfamiliar:ratio15m")
        [limit] = query("model:qipf_unfamiliar_limit:ratio15m")
        print(f"familiar: {share:.3f} against a limit of {limit:.3f}")
        assert 0.03 < share < 0.07 < limit
        assert query(f"count_over_time(ALERTS[{minutes(60)}])") == [], "not even a pending alert"

        (models / "broken.qipf").write_text("not a model")
        send_misfit_event(a)
        send_labelled(a, [1, 0, *range(2, 10)])
        send_traffic([a, b], unfamiliar=0.2)
        print("a fifth unfamiliar:", query("model:qipf_unfamiliar:ratio15m"))
        assert query('ALERTS{alertname="QipfDrift", alertstate="firing", model="fashion"}') == [1]
        assert query('ALERTS{alertname="QipfAccuracyDrop", alertstate="firing"}') == [1]
        assert query('ALERTS{alertname="QipfMeasuredAccuracyDrop", alertstate="firing"}') == [1, 1]
        assert query('ALERTS{alertname="QipfReloadFailed", alertstate="firing"}') == [1, 1]

        queries = dashboard_queries()
        assert queries
        assert [each for each in queries if not any(map(math.isfinite, query(each)))] == []
