"""The latency that qipfd adds as a proxy, beside what nginx adds before the same upstream.

wrk keeps one connection busy from one core. The proxy is on another. The upstream shares the
proxy's, and then wrk's; there both proxies add more wake-ups between cores, which flatters the
ratio.
"""

import argparse
import contextlib
import json
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from http_load import CLIENT_CORE, ROUND_SECONDS, SERVER_CORE, Server, pinned, read_report, serving
from library import Array, Build
from timing import duration, print_header, print_row, seconds_per_row

DEMO = Path(__file__).resolve().parents[1] / "examples" / "demo"
INFER = "/v2/models/{}/infer"
REQUEST = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}]}
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .;
    proxy_temp_path .;
    fastcgi_temp_path .;
    uwsgi_temp_path .;
    scgi_temp_path .;
    keepalive_requests 100000000;
    upstream model {{ server {upstream}; keepalive 8; keepalive_requests 100000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://model;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
    }}
}}
"""


@contextlib.contextmanager
def nginx_before(upstream: Server, settings: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings.write_text(NGINX.format(upstream=upstream.url.removeprefix("http://"), port=port))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    flags = ["-e", "stderr", "-p", settings.parent, "-c", settings]
    process = subprocess.Popen(pinned([SERVER_CORE], program, *flags))
    try:
        # It writes this file once it is listening.
        while not settings.with_name("nginx.pid").exists():
            if process.poll() is not None:
                raise RuntimeError("nginx did not start")
            time.sleep(0.02)
        yield Server(process.pid, f"http://127.0.0.1:{port}", "", INFER)
    finally:
        process.terminate()
        process.wait()


def reply_of(row: dict[str, Array]) -> str:
    outputs = [
        {"name": name, "datatype": "FP32", "shape": values.shape, "data": values[0].tolist()}
        for name, values in row.items()
    ]
    return json.dumps({"model_name": "net", "outputs": outputs}, separators=(",", ":"))


def compare(build: Build, tensors: list[str], upstream_core: int, rounds: int) -> None:
    reference = {name: DEMO / f"reference_{name}.npy" for name in [*tensors, "labels"]}
    names = {f"{name[:-1]}_tensors": name for name in tensors}
    model = build.fit("net", **reference, **names)
    row = {name: np.load(DEMO / f"test_{name}.npy")[:1].astype(np.float32) for name in tensors}
    reply, request = reply_of(row), json.dumps(REQUEST).encode()
    bodies = build.path("requests.jsonl")
    bodies.write_bytes(request)
    copies = {name: np.repeat(values, 256, 0) for name, values in row.items()}
    scorer = model.scorer(1, copies["outputs"], copies.get("activations"))
    scoring = seconds_per_row({"library": (scorer, 256)})["library"]

    with contextlib.ExitStack() as stack:
        bare = stack.enter_context(
            serving(build.folder / "bench" / "http_bare", reply, cores=[upstream_core])
        )
        nginx = stack.enter_context(nginx_before(bare, build.path("nginx.conf")))
        flags = [f"--models={model.path.parent}", f"--listen=unix:{build.path('own')}"]
        flags += ["--proxy-listen=127.0.0.1:0", f"--upstream={bare.url}"]
        qipfd = stack.enter_context(serving(build.folder / "server" / "qipfd", *flags))
        ways = {
            "direct": replace(bare, path=INFER),
            "nginx": nginx,
            "qipfd, passing through": replace(qipfd, path="/v2/models/{}/other"),
            "qipfd, scoring": replace(qipfd, path=INFER),
        }
        *passed, scored = (server.post("net", request) for server in ways.values())
        assert passed == [reply.encode()] * 3
        outputs = {output["name"]: output["data"] for output in json.loads(scored)["outputs"]}
        expected = model.score(row["outputs"], row.get("activations"))["uncertainty"]
        np.testing.assert_allclose(outputs["uncertainty"], expected, 1e-3, 1e-4)
        taken = [
            {
                name: read_report(server.start_wrk("net", bodies, 1, ROUND_SECONDS))["median"]
                for name, server in ways.items()
            }
            for _ in range(1 + rounds)
        ][1:]

    medians = {name: statistics.median(each[name] for each in taken) for name in ways}
    added = {name: median - medians["direct"] for name, median in medians.items()}
    added["qipfd, scoring"] -= scoring
    work = f"{len(reply):,} bytes, scored in {duration(scoring)}"
    print_row([work, "direct", duration(medians.pop("direct")), "", ""])
    for name, median in medians.items():
        ratio = f"{added[name] / added['nginx']:.2f}×"
        print_row(["", name, duration(median), duration(added[name]), ratio])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a release build with -Dbenchmarks=true")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for neighbour, core in [("the proxy", SERVER_CORE), ("wrk", CLIENT_CORE)]:
        title = f"one row, upstream beside {neighbour}"
        print_header(title, "way", "median", "added, less scoring", "of nginx's")
        for tensors in [["outputs"], ["outputs", "activations"]]:
            compare(Build(arguments.build), tensors, core, arguments.rounds)


if __name__ == "__main__":
    main()
