"""Scores in the replies of tensor servers, and each way in which the proxy fails open."""

import gzip
import json
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from daemon import wait_for
from programs import classifier_rows, column, qipf
from upstream import Answer, Proxy, Upstream

LENGTH = "Inference-Header-Content-Length"
INFER = "/v2/models/net/infer"
PREDICT = "/v1/models/net:predict"
SCORES = ["uncertainty", "flagged"]
BINARY = {"binary_data": True}

LOGITS, HIDDEN, TRUTH = classifier_rows(400, seed=7)
LOGITS, HIDDEN = LOGITS.astype("f4"), HIDDEN.astype("f4")
HIDDEN[2] += 30
TENSORS = {
    "early": HIDDEN[:, :10],
    "label": LOGITS.argmax(1)[:, None].astype("f4"),
    "late": HIDDEN[:, 10:],
    "logits": LOGITS,
}
ROWS = [0, 1, 2]


def framed(document, data):
    """With spaces that a proxy which wrote the JSON anew would lose."""
    text = json.dumps(document, indent=1).encode()
    return text + data, {LENGTH: len(text)} if data else {}


def unframed(body, headers):
    end = int(headers[LENGTH] or len(body))
    return json.loads(body[:end]), body[end:]


def inference_server(defaults=tuple(TENSORS), tensors=TENSORS, refusal=400, **members):
    """Answers with the rows whose numbers it is sent."""

    def answer(request):
        body = (
            gzip.decompress(request.body) if request.headers["Content-Encoding"] else request.body
        )
        asked, data = unframed(body, request.headers)
        rows = np.frombuffer(data, "<i4") if data else asked["inputs"][0]["data"]
        all_binary = asked.get("parameters", {}).get("binary_data_output")
        outputs, data = [], b""
        for wish in asked.get("outputs") or [{"name": name} for name in defaults]:
            if wish["name"] not in tensors:
                return Answer({"error": f"no output {wish['name']}"}, refusal)
            values, parameters = tensors[wish["name"]][rows], wish.get("parameters", {})
            output = {"name": wish["name"], "datatype": "FP32", "shape": values.shape}
            if "shared_memory_region" in parameters:
                output["parameters"] = parameters
            elif "classification" in parameters:
                output |= {
                    "datatype": "BYTES",
                    "shape": [len(rows), 1],
                    "data": ["1:0"] * len(rows),
                }
            elif parameters.get("binary_data", all_binary):
                output["parameters"] = {"binary_data_size": values.nbytes}
                data += values.tobytes()
            else:
                output["data"] = values.ravel().tolist()
            outputs.append(output)
        echoed = {"id": asked["id"]} if "id" in asked else {}
        body, headers = framed({"model_name": "net", **echoed, **members, "outputs": outputs}, data)
        return Answer(body, headers=headers)

    return answer


def inference(*names, rows=ROWS, wish=None, binary_input=False, **members):
    data = np.array(rows, "<i4").tobytes() if binary_input else b""
    values = {"parameters": {"binary_data_size": len(data)}} if data else {"data": rows}
    request = {"inputs": [{"name": "x", "datatype": "INT32", "shape": [len(rows)], **values}]}
    if names:
        request["outputs"] = [{"name": name, "parameters": wish or {}} for name in names]
    return framed(request | members, data)


def outputs_of(reply):
    document, data = unframed(reply.body, reply.headers)
    found = {}
    for output in document["outputs"]:
        assert output["name"] not in found
        size = output.get("parameters", {}).get("binary_data_size")
        dtype = {"FP32": "<f4", "BOOL": "?"}[output["datatype"]]
        values = np.frombuffer(data[:size], dtype) if size else np.array(output["data"])
        found[output["name"]], data = values.reshape(output["shape"]), data[size or 0 :]
    assert not data
    return found


def predictions(rows=ROWS):
    return [{name: values[row].tolist() for name, values in TENSORS.items()} for row in rows]


def native_results(proxy, rows=ROWS):
    body = {"outputs": LOGITS[rows].tolist(), "activations": HIDDEN[rows].tolist()}
    return proxy.post("/v1/models/net/score", body).json()["results"]


def assert_scored(proxy, reply, names, rows=ROWS):
    assert reply.status == 200, reply.body
    found, expected = outputs_of(reply), native_results(proxy, rows)
    assert list(found) == [*names, *SCORES]
    for name in names:
        np.testing.assert_array_equal(found[name], TENSORS[name][rows])
    uncertainty = column(expected, "uncertainty")
    np.testing.assert_array_equal(found["uncertainty"].astype("f4"), uncertainty.astype("f4"))
    np.testing.assert_array_equal(found["flagged"], column(expected, "flagged"))
    assert float(reply.headers["Qipf-Uncertainty"]) == uncertainty.max()
    assert json.loads(reply.headers["Qipf-Flagged"]) == any(found["flagged"])


def assert_unscored(proxy, reply, reason, count=1):
    assert reply.status == 200
    assert not [name for name in reply.headers if name.startswith("Qipf-")]
    assert proxy.metric("qipf_proxy_unscored_total", reason=reason) == count, proxy.log
    assert proxy.metric("qipf_proxy_unscored_total") == count


def held_bytes(proxy):
    """Never 0, as the request for the metrics holds some too."""
    return proxy.metric("qipf_request_memory_bytes")


@pytest.fixture
def upstream():
    with Upstream(inference_server()) as server:
        yield server


@pytest.fixture
def start(model_folder, upstream):
    """The deadline is long, so that a busy machine does not miss it."""

    def started(*flags, models=model_folder, deadline=100):
        return Proxy(models, upstream, "--proxy-deadline", deadline, *flags)

    return started


@pytest.fixture
def proxy(start):
    with start() as daemon:
        yield daemon


# ---- Open Inference ----


def test_scores_are_spliced_into_the_upstreams_own_bytes(proxy, upstream):
    body, _ = inference()
    reply = proxy.call("POST", INFER + "?trace=1", body)
    assert_scored(proxy, reply, TENSORS)
    assert reply.headers["Qipf-Flagged"] == "true"
    assert "Qipf-Id" not in reply.headers
    assert upstream.requests[0].body == body
    head, _, tail = upstream.answer(upstream.requests[0]).body.rpartition(b"\n ]")
    assert reply.body.startswith(head + b',{"name":"uncertainty"')
    assert reply.body.endswith(b"\n ]" + tail)
    assert proxy.metric("qipf_proxy_scored_total") == 1
    assert proxy.metric("qipf_rows_total", model="net") == 2 * len(ROWS)


@pytest.mark.parametrize("rows", [[0], list(range(400))], ids=["on the loop", "on a worker"])
@pytest.mark.parametrize("binary", [False, True])
def test_tensors_are_asked_for_and_taken_out_again(proxy, upstream, binary, rows):
    for listed in [["label"], ["late", "label"], ["logits", "early", "late"]]:
        request = inference(*listed, rows=rows, wish={"binary_data": binary}, binary_input=binary)
        reply = proxy.call("POST", INFER, *request)
        assert_scored(proxy, reply, listed, rows)
        document, _ = unframed(reply.body, reply.headers)
        assert ["data" not in each for each in document["outputs"]] == [binary] * (len(listed) + 2)
    assert upstream.requests[-1].body == request[0]


def test_what_is_left_is_the_direct_reply_to_the_byte(proxy, upstream):
    body, _ = inference("label")
    scored = proxy.call("POST", INFER, body).body
    direct = proxy.call("POST", "/v2/models/other/infer", body).body
    start, end = scored.index(b',{"name":"uncertainty"'), scored.rindex(b"\n ]")
    assert scored[:start] + scored[end:] == direct
    assert upstream.requests[1].body == body


def test_a_caller_may_list_the_scores_and_choose_their_form(proxy):
    reply = proxy.call("POST", INFER, *inference("uncertainty", "label", "flagged"))
    assert_scored(proxy, reply, ["label"])
    assert_scored(proxy, proxy.call("POST", INFER, *inference("flagged", wish=BINARY)), [])
    wishes = [{"name": "label"}, {"name": "uncertainty", "parameters": {"binary_data": False}}]
    request = inference(outputs=wishes, parameters={"binary_data_output": True})
    reply = proxy.call("POST", INFER, *request)
    assert_scored(proxy, reply, ["label"])
    document, _ = unframed(reply.body, reply.headers)
    assert ["data" in each for each in document["outputs"]] == [False, True, False]


def test_an_upstreams_own_output_called_uncertainty_stays_the_only_one(proxy, upstream):
    tensors = TENSORS | {"uncertainty": LOGITS[:, :1]}
    upstream.answer = inference_server(tensors, tensors)
    found = outputs_of(proxy.call("POST", INFER, *inference()))
    assert list(found) == [*tensors, "flagged"]
    np.testing.assert_array_equal(found["uncertainty"], LOGITS[ROWS, :1])


def test_default_outputs_are_learnt_from_the_first_reply(proxy, upstream):
    upstream.answer = inference_server(defaults=["label"])
    first = proxy.call("POST", INFER, *inference())
    assert_unscored(proxy, first, "mismatch")
    assert list(outputs_of(first)) == ["label"]
    assert_scored(proxy, proxy.call("POST", INFER, *inference()), ["label"])

    renamed = {name: values for name, values in TENSORS.items() if name != "label"}
    upstream.answer = inference_server(["late"], renamed)
    assert list(outputs_of(proxy.call("POST", INFER, *inference()))) == ["late"]
    assert_scored(proxy, proxy.call("POST", INFER, *inference()), ["late"])


def test_default_outputs_are_no_longer_listed_if_that_breaks_the_upstream(proxy, upstream):
    upstream.answer = inference_server(["label"], {"label": TENSORS["label"]}, refusal=500)
    statuses = [proxy.call("POST", INFER, *inference()).status for _ in range(4)]
    assert statuses == [200, 500, 200, 200]
    assert len(upstream.requests) == 4


@pytest.mark.parametrize("refusal", [404, 500])
def test_an_addition_that_breaks_the_upstream_fails_only_one_caller(proxy, upstream, refusal):
    upstream.answer = inference_server(tensors={"label": TENSORS["label"]}, refusal=refusal)
    replies = [proxy.call("POST", INFER, *inference("label")) for _ in range(3)]
    assert [reply.status for reply in replies] == [refusal, 200, 200]
    assert_unscored(proxy, replies[-1], "refused", count=2)
    assert len(upstream.requests) == 3


def test_a_callers_own_failures_do_not_stop_the_scores(proxy, upstream):
    upstream.answer = inference_server(refusal=500)
    for _ in range(2):
        assert proxy.call("POST", INFER, *inference("missing")).status == 500
    assert_scored(proxy, proxy.call("POST", INFER, *inference("label")), ["label"])


@pytest.mark.parametrize("refusal", [400, 422])
def test_a_refused_amendment_is_followed_by_the_callers_own_request(proxy, upstream, refusal):
    upstream.answer = inference_server(tensors={"label": TENSORS["label"]}, refusal=refusal)
    body, headers = inference("label", binary_input=True)
    reply = proxy.call("POST", INFER, body, headers)
    assert_unscored(proxy, reply, "refused")
    assert [request.body == body for request in upstream.requests] == [False, True]
    assert reply.body == upstream.answer(upstream.requests[1]).body

    reply = proxy.call("POST", INFER, *inference("missing"))
    assert (reply.status, reply.json()) == (refusal, {"error": "no output missing"})
    assert proxy.call("POST", INFER, *inference(*TENSORS)).status == refusal
    assert (len(upstream.requests), proxy.metric("qipf_proxy_resent_total")) == (5, 2)


def test_the_path_names_the_model_and_its_version(proxy):
    for path in ["net/versions/3", "n%65t", "shop%2Fnet"]:
        assert_scored(proxy, proxy.call("POST", f"/v2/models/{path}/infer", *inference()), TENSORS)
    reply = proxy.call("POST", "/v2/models/net/versions/4/infer", *inference("label"))
    assert_unscored(proxy, reply, "mismatch")
    assert list(outputs_of(reply)) == ["label"]


@pytest.mark.parametrize("accepted", ["gzip", "deflate", "br, zstd, gzip", None])
def test_compressed_requests_and_replies_are_scored(proxy, upstream, accepted):
    plain = upstream.answer

    def compressing(request):
        answer, coding = plain(request), request.headers["Accept-Encoding"]
        if coding in ("gzip", "deflate"):
            answer.body = (gzip if coding == "gzip" else zlib).compress(answer.body)
        return Answer(answer.body, headers={**answer.headers, "Content-Encoding": coding})

    upstream.answer, rows = compressing, list(range(200))
    body, headers = inference("label", rows=rows, wish=BINARY, binary_input=True)
    headers |= {"Content-Encoding": "gzip", **({"Accept-Encoding": accepted} if accepted else {})}
    reply = proxy.call("POST", INFER, gzip.compress(body), headers)
    coding = reply.headers["Content-Encoding"]
    assert coding == (accepted if accepted in ("gzip", "deflate") else None)
    reply.body = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[coding](
        reply.body
    )
    assert_scored(proxy, reply, ["label"], rows)


def test_callers_at_once_get_their_own_scores(proxy):
    def call(first):
        rows = list(range(first, first + 1 + first % 2 * 150))
        assert_scored(
            proxy, proxy.call("POST", INFER, *inference("label", rows=rows)), ["label"], rows
        )

    with ThreadPoolExecutor(6) as callers:
        list(callers.map(call, range(24)))
    assert proxy.metric("qipf_proxy_scored_total") == 24


# ---- `predictions` ----


@pytest.mark.parametrize("path", [PREDICT, "/v1/models/net/versions/3:predict"])
def test_predictions_gain_the_results_of_v1(proxy, upstream, path):
    sent = json.dumps({"predictions": predictions(), "took": 1.50}, indent=2).encode()
    upstream.answer = lambda _: sent
    reply = proxy.call("POST", path, {"instances": ROWS})
    assert reply.json()["qipf"] == native_results(proxy)
    assert reply.body.startswith(sent.removesuffix(b"\n}") + b',"qipf":[')


def test_invocations_use_the_only_model_and_never_guess(start, upstream, model_folder):
    upstream.answer = lambda _: {"predictions": predictions()}
    with start() as proxy:
        assert_unscored(proxy, proxy.call("POST", "/invocations", {}), "no_model")
    for path in set(model_folder.iterdir()) - {model_folder / "net.qipf"}:
        path.unlink()
    with start() as proxy:
        assert proxy.call("POST", "/invocations", {}).json()["qipf"] == native_results(proxy)
        upstream.answer = lambda _: predictions()
        reply = proxy.call("POST", "/invocations", {})
        assert (reply.json(), reply.headers["Qipf-Flagged"]) == (predictions(), "true")


def test_a_row_that_cannot_be_scored_is_the_worst(proxy, upstream):
    rows = predictions([0, 1])
    rows[1]["logits"][0] = float("nan")
    upstream.answer = lambda _: {"predictions": rows}
    reply = proxy.call("POST", PREDICT, {})
    assert ["error" in result for result in reply.json()["qipf"]] == [False, True]
    assert (reply.headers["Qipf-Uncertainty"], reply.headers["Qipf-Flagged"]) == ("1.0", "true")


# ---- Failing open ----


def test_with_no_model_nothing_is_changed(proxy, upstream):
    body, _ = inference("label")
    reply = proxy.call("POST", "/v2/models/other/infer", body, {"Accept-Encoding": "br, gzip"})
    assert_unscored(proxy, reply, "no_model")
    (request,) = upstream.requests
    assert (request.body, request.headers["Accept-Encoding"]) == (body, "br, gzip")
    assert reply.body == upstream.answer(request).body


def test_an_error_goes_untouched_and_is_no_unscored_prediction(proxy, upstream):
    sent = json.dumps({"predictions": predictions()}).encode()
    upstream.answer = lambda _: Answer(sent, 503)
    reply = proxy.call("POST", INFER, *inference("label"))
    assert (reply.status, reply.body, len(upstream.requests)) == (503, sent, 1)
    assert proxy.metric("qipf_proxy_unscored_total") == 0


def test_unreadable_replies_go_untouched(proxy, upstream):
    proxy.call("POST", INFER, *inference(parameters={"binary_data_output": True}))
    whole = upstream.answer(upstream.requests[0])
    answers = [
        Answer(b""),
        Answer(b"<html>"),
        Answer(b'{"outputs": [{"name": "logits"'),
        Answer(b'{"outputs": []}'),
        Answer(b"not gzip", headers={"Content-Encoding": "gzip"}),
        Answer(b"\x0b\x00", headers={"Content-Encoding": "br"}),
        Answer(b"data: {}\n\n", headers={"Content-Type": "text/event-stream"}),
        Answer(whole.body[:-1], headers=whole.headers),
        Answer(whole.body),
        *(Answer(whole.body, headers={LENGTH: length}) for length in [5, -1, 10**30]),
    ]
    for count, answer in enumerate(answers, 1):
        upstream.answer = lambda _, answer=answer: answer
        reply = proxy.call("POST", INFER, *inference("label"))
        assert_unscored(proxy, reply, "unreadable", count)
        assert reply.body == answer.body
    assert proxy.metric("qipf_rows_total") == len(ROWS)


@pytest.mark.parametrize("wish", [{"classification": 1}, {"shared_memory_region": "out"}])
def test_outputs_that_hold_no_numbers_are_unreadable(proxy, wish):
    request = inference("logits", wish=wish)
    reply = proxy.call("POST", INFER, *request)
    assert_unscored(proxy, reply, "unreadable")
    assert reply.body == proxy.call("POST", "/v2/models/other/infer", *request).body


def test_tensors_of_another_width_are_a_mismatch_that_the_log_explains(proxy, upstream):
    upstream.answer = inference_server(tensors=TENSORS | {"late": HIDDEN})
    reply = proxy.call("POST", INFER, *inference("label", wish=BINARY))
    assert_unscored(proxy, reply, "mismatch")
    assert list(outputs_of(reply)) == ["label"]
    assert "26" in proxy.log.split("not scored (mismatch)")[1]


def test_bodies_past_a_limit_are_passed_on(start, upstream):
    sent = json.dumps({"predictions": predictions(range(400))}).encode()
    zipped = Answer(gzip.compress(b" " * 200_000), headers={"Content-Encoding": "gzip"})
    with start("--max-body", 100_000, "--max-rows", 2) as proxy:
        reply = proxy.call("POST", INFER, *inference("label"))
        assert_unscored(proxy, reply, "too_large")
        assert list(outputs_of(reply)) == ["label"]

        body, _ = inference("label", rows=[0], padding=" " * 200_000)
        assert_unscored(proxy, proxy.call("POST", INFER, body), "too_large", 2)
        assert upstream.requests[-1].body == body

        pieces = iter([sent[:60_000], sent[60_000:]])
        for count, answer in enumerate([Answer(sent), Answer(pieces), zipped], 3):
            upstream.answer = lambda _, answer=answer: answer
            reply = proxy.call("POST", PREDICT, {})
            assert_unscored(proxy, reply, "too_large", count)
            assert reply.body == (zipped.body if answer is zipped else sent)


def test_a_reply_that_memory_cannot_hold_or_score_is_passed_on(start, upstream):
    sent = b'{"predictions": [' + b"[1]," * 900_000 + b"[1]]}"
    upstream.answer = lambda _: sent
    with start("--max-memory", "8M", "--max-body", "4M") as proxy:
        idle = held_bytes(proxy)
        reply = proxy.call("POST", "/v1/models/slow:predict", {})
        assert reply.body == sent
        assert_unscored(proxy, reply, "busy")
        wait_for(lambda: held_bytes(proxy) <= idle)


def slow_reply(rows):
    """For the model `slow`, which takes a worker far more than a millisecond over it."""
    values = struct.pack("<f", 0.5) * rows
    output = {"name": "y", "datatype": "FP32", "shape": [rows, 1]}
    body, headers = framed(
        {"outputs": [{**output, "parameters": {"binary_data_size": len(values)}}]}, values
    )
    return Answer(body, headers=headers)


def test_a_late_reply_goes_untouched_and_is_never_counted_as_scored(start, upstream, tmp_path):
    answer = slow_reply(3000)
    upstream.answer = lambda _: answer
    with start("--record", tmp_path / "record", deadline=0.001) as proxy:
        idle = held_bytes(proxy)
        reply = proxy.call("POST", "/v2/models/slow/infer", *inference())
        assert reply.body == answer.body
        assert_unscored(proxy, reply, "deadline")
        reply = proxy.call("POST", "/v1/models/slow:predict", {})
        assert_unscored(proxy, reply, "deadline", 2)
        wait_for(lambda: held_bytes(proxy) <= idle)
        assert proxy.metric("qipf_rows_total") + proxy.metric("qipf_proxy_scored_total") == 0
        proxy.call("POST", "/v1/models/slow:predict", {})
    assert not list(tmp_path.glob("record/slow/*"))


def test_a_late_reply_loses_what_was_asked_for_in_the_callers_place(start, upstream):
    upstream.answer = lambda _: slow_reply(3000)
    body, _ = inference("flagged")
    with start(deadline=0.001) as proxy:

        def amended():
            """On a busy machine the request itself may be late, and go as it came."""
            reply = proxy.call("POST", "/v2/models/slow/infer", body)
            return upstream.requests[-1].body != body and reply

        assert outputs_of(wait_for(amended)) == {}
        assert proxy.metric("qipf_proxy_scored_total") == 0


def test_an_event_past_the_limit_lets_the_stream_through(start, upstream, tmp_path):
    pieces = [b": one\n\n", b": " + b"x" * 200_000, b"\n\n: three\n\n"]
    upstream.answer = lambda _: Answer(iter(pieces), headers={"Content-Type": "text/event-stream"})
    with start(
        "--max-body", 100_000, "--record", tmp_path / "record", "--record-models", "llm"
    ) as proxy:
        reply = proxy.call("POST", "/v1/chat/completions", {"model": "llm", "stream": True})
        assert reply.body == b"".join(pieces)
        assert proxy.metric("qipf_proxy_unscored_total", reason="too_large") == 1


def test_callers_may_leave_while_their_replies_are_scored(start, upstream):
    upstream.answer = lambda _: slow_reply(2000)
    with start("--workers", 1) as proxy:
        idle = held_bytes(proxy)
        for count in range(1, 5):
            caller = proxy.caller()
            caller.request("POST", "/v1/models/slow:predict", b"{}")
            wait_for(lambda count=count: len(upstream.requests) == count)
            proxy.get("/healthz")
            caller.close()
        assert "flagged" in outputs_of(proxy.call("POST", "/v2/models/slow/infer", *inference()))
        wait_for(lambda: held_bytes(proxy) <= idle)


# ---- From no model to scores ----


def test_traffic_and_labels_make_a_model_whose_scores_then_appear(start, tmp_path):
    models, record = tmp_path / "empty", tmp_path / "record"
    models.mkdir()
    with start("--record", record, "--record-models", "net", models=models) as proxy:
        ids = []
        for first, own in [
            (0, {}),
            (100, {}),
            (200, {"id": "order-7"}),
            (300, {"id": "é\r\nX: y"}),
        ]:
            rows = list(range(first, first + 100))
            reply = proxy.call("POST", INFER, *inference(*TENSORS, "flagged", rows=rows, **own))
            assert list(outputs_of(reply)) == list(TENSORS)
            assert "Qipf-Uncertainty" not in reply.headers
            ids.append(reply.headers["Qipf-Id"])
            labels = [{"id": ids[-1], "row": row - first, "label": int(TRUTH[row])} for row in rows]
            assert proxy.post("/v1/models/net/labels", {"labels": labels}).json()["matched"] == 100
        assert [id.startswith("qipf-") for id in set(ids) - {"order-7"}] == [True] * 3
        assert proxy.metric("qipf_proxy_recorded_total") == 4
        assert proxy.metric("qipf_proxy_unscored_total") == 0

        names = ["--output-tensors", "logits", "--activation-tensors", "early,late"]
        qipf("fit", "-o", models / "net.qipf", "--recorded", record, *names)
        wait_for(lambda: proxy.get("/v2/models/net/ready").status == 200)
        reply = proxy.call("POST", INFER, *inference("label"))
        assert_scored(proxy, reply, ["label"])
        assert "error_probability" in native_results(proxy)[0]
        label = {"id": reply.headers["Qipf-Id"], "row": 2, "label": 0}
        assert proxy.post("/v1/models/net/labels", {"labels": [label]}).json()["matched"] == 1
