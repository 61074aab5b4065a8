"""OpenAI-style replies through the proxy: the direct ones byte for byte, but for /v1's scores."""

import contextlib
import http.client
import json
import queue
import re
import urllib.request

import llm_server
import numpy as np
import pytest
from daemon import PATIENCE, wait_for
from llm_replies import TOP, as_arrays, chat, chat_chunks, draw, embeddings
from llm_server import EVENTS, REPLIES, VECTORS, documents, events
from programs import fit, inspect, qipf
from upstream import Answer, Proxy, Upstream

REFERENCE, REFERENCE_VECTORS, RIGHT = draw(300, seed=1)
CHAT = "/v1/chat/completions"
ASKED = {"model": "llm", "logprobs": True, "top_logprobs": TOP}
STREAM = {"model": "llm", "stream": True}
MAX_TOKENS = 100


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    fit(folder / "llm.qipf", **as_arrays(REFERENCE), correct=RIGHT)
    fit(folder / "guard.qipf", activations=REFERENCE_VECTORS)
    return folder


@pytest.fixture(scope="module")
def shared_upstream():
    with Upstream(llm_server.answer) as started:
        yield started


@pytest.fixture
def upstream(shared_upstream):
    shared_upstream.answer = llm_server.answer
    shared_upstream.requests.clear()
    return shared_upstream


@pytest.fixture(scope="module")
def proxy(models, shared_upstream):
    flags = ["--proxy-deadline", 60, "--max-tokens", MAX_TOKENS]
    with Proxy(models, shared_upstream, *flags) as started:
        yield started


@pytest.fixture(scope="module")
def expected(proxy):
    results = proxy.post("/v1/models/llm/score", chat(*REPLIES)).json()["results"]
    assert len({result["uncertainty"] for result in results}) > 3
    return results


def direct(upstream, path, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(upstream.url + path, json.dumps(body).encode(), PATIENCE) as reply:
        return reply.read()


def without_scores(body):
    return re.sub(rb',"qipf":\{.*?"row":\d+\}', b"", body)


def chunks_of(body):
    if body.startswith(b"{"):
        return [json.loads(body)]
    return [json.loads(data) for data in re.findall(rb"data: ?(\{[^\r\n]*)", body)]


def scores_of(body, items="choices"):
    """By index, and without what /v1 does not give."""
    found = [item for chunk in chunks_of(body) for item in chunk[items] if "qipf" in item]
    found.sort(key=lambda item: item["index"])
    assert [item["qipf"].pop("row") for item in found] == [item["index"] for item in found]
    return [{key: value for key, value in item["qipf"].items() if key != "id"} for item in found]


def send(upstream, pieces):
    upstream.answer = lambda _: Answer(iter(pieces), headers=EVENTS)


CHAT_WISHES = [
    {},
    {"logprobs": False},
    {"logprobs": None, "top_logprobs": None},
    {"logprobs": True},
    *({"logprobs": True, "top_logprobs": count} for count in (0, 2, TOP, 9)),
]
LEGACY_WISHES = [{}, *({"logprobs": count} for count in (None, 0, 1, 2, TOP))]
WISHES = [("/chat/completions", wish) for wish in CHAT_WISHES] + [
    ("/completions", wish) for wish in LEGACY_WISHES
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prefix", ["/v1", "/llama"])
@pytest.mark.parametrize(("route", "wish"), WISHES, ids=str)
def test_a_reply_gains_only_its_score(proxy, upstream, expected, route, wish, prefix, stream):
    for pick in range(len(REPLIES)):
        body = {"model": "llm", "stream": stream, "user": str(pick), **wish}
        reply = proxy.call("POST", prefix + route, body)
        assert scores_of(reply.body) == [expected[pick]]
        assert without_scores(reply.body) == direct(upstream, prefix + route, body)


@pytest.mark.parametrize("path", ["/chat/completions", "/openai/v1/completions?api-version=1"])
def test_each_choice_has_its_own_score(proxy, upstream, expected, path):
    body = {"model": "org/llm", "user": "012345"}
    reply = proxy.call("POST", path, body)
    assert scores_of(reply.body) == expected
    assert without_scores(reply.body) == direct(upstream, path, body)
    worst = max(result["uncertainty"] for result in expected)
    assert float(reply.headers["Qipf-Uncertainty"]) == pytest.approx(worst, abs=1e-5)


def test_only_what_scoring_needs_is_added_to_the_request(proxy, upstream):
    sent = b'{ "model" : "llm", "temperature": 1.50e0, "messages": [{"content": "\\u0000"}] }'
    proxy.call("POST", CHAT, sent)
    proxy.call("POST", "/v1/completions", sent)
    assert [request.body for request in upstream.requests] == [
        sent[:-2] + b',"logprobs":true,"top_logprobs":%d }' % TOP,
        sent[:-2] + b',"logprobs":%d }' % TOP,
    ]


@pytest.mark.parametrize(
    "more",
    [
        {"stream": True, "tools": [{"type": "function"}]},
        {"echo": True},
        {"n_probs": 2},
        {"top_logprobs": 2},
        {"logprobs": "yes"},
        {"logprobs": True, "top_logprobs": -1},
        {"model": "unknown"},
        {"model": "guard"},
    ],
    ids=str,
)
def test_some_requests_go_as_they_are(proxy, upstream, more):
    body = {"model": "llm"} | more
    upstream.answer = lambda _: b'{"choices": [{"message": {}, "logprobs": null}]}'
    assert proxy.call("POST", CHAT, body).body == upstream.answer(None)
    assert [request.json() for request in upstream.requests] == [body]


def test_a_server_that_refuses_logprobs_gets_the_original(proxy, upstream):
    def fussy(request):
        return Answer({}, 400) if "logprobs" in request.json() else llm_server.answer(request)

    upstream.answer = fussy
    for body in {"model": "llm"}, STREAM:
        assert proxy.call("POST", CHAT, body).body == direct(upstream, CHAT, body)


@pytest.mark.parametrize("stream", [False, True])
def test_a_choice_with_no_logprobs_keeps_its_row(proxy, upstream, expected, stream):
    body = {"model": "llm", "stream": stream, "user": "1-2"}
    first, tool, last = scores_of(proxy.call("POST", CHAT, body).body)
    assert [first, last] == expected[1:3]
    assert tool["flagged"] and "log-probability" in tool["error"] and "uncertainty" not in tool
    alone = body | {"user": "-"}
    assert proxy.call("POST", CHAT, alone).body == direct(upstream, CHAT, alone)


def test_llama_cpps_own_form_is_restored(proxy, upstream):
    upstream.answer = lambda _: {"content": "Paris", "completion_probabilities": [{"id": 7}]}
    assert proxy.call("POST", "/completions", {"model": "llm"}).json() == {"content": "Paris"}


def test_tokens_that_are_not_text_do_no_harm(proxy, upstream):
    def odd(request):
        reply = json.dumps(llm_server.answer(request)).encode()
        return reply.replace(b" w0", b"\\u0000").replace(b" w1", b'\xe2\\"}')

    upstream.answer = odd
    body = {"model": "llm", "logprobs": 1}
    reply = proxy.call("POST", "/v1/completions", body).body
    assert reply != without_scores(reply) == direct(upstream, "/v1/completions", body)


@pytest.mark.parametrize("encoding", ["float", "base64"])
def test_embeddings(proxy, upstream, encoding):
    body = {"model": "guard", "encoding_format": encoding}
    reply = proxy.call("POST", "/v1/embeddings", body)
    results = proxy.post("/v1/models/guard/score", embeddings(VECTORS)).json()["results"]
    assert scores_of(reply.body, "data") == results
    assert without_scores(reply.body) == direct(upstream, "/v1/embeddings", body)


# ---- Streams ----


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 7, 500, 10**6])
def test_framing_and_chunking_do_not_matter(proxy, upstream, expected, newline, size):
    def framed(body):
        made = events(documents(CHAT, STREAM | body), newline)
        made[1] = f": ping{newline}{newline}id: 1{newline}".encode() + made[1]
        made[2] = made[2].replace(b"data: ", b"data:", 1)
        return b"".join(made)

    text = framed(ASKED)
    send(upstream, [text[at : at + size] for at in range(0, len(text), size)])
    reply = proxy.call("POST", CHAT, STREAM)
    assert scores_of(reply.body) == expected[:1]
    assert without_scores(reply.body) == framed({})


def test_data_on_several_lines(proxy, upstream, expected):
    made = events(documents(CHAT, STREAM | ASKED))
    send(upstream, [event.replace(b', "choices"', b',\ndata: "choices"') for event in made])
    reply = proxy.call("POST", CHAT, STREAM).body.replace(b',\ndata: "', b', "')
    assert scores_of(reply) == expected[:1]
    assert without_scores(reply) == b"".join(events(documents(CHAT, STREAM)))


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_events_pass_at_once_while_finished_choices_wait(proxy, upstream, expected, path):
    """The upstream sends nothing more until the caller has had the last event."""
    body = STREAM | {"user": "012345"}
    plain = documents(path, body)
    rich = events(documents(path, body | (ASKED if path == CHAT else {"logprobs": TOP})))
    finishing = [chunk for chunk in plain if any(c["finish_reason"] for c in chunk["choices"])]
    usage = [chunk for chunk in plain if "usage" in chunk]
    assert plain.index(finishing[0]) < plain.index(finishing[-1]) - len(finishing)
    pieces = queue.Queue()
    send(upstream, iter(lambda: pieces.get(timeout=PATIENCE), None))
    with contextlib.closing(proxy.caller()) as caller:
        caller.request("POST", path, json.dumps(body))
        reply = caller.getresponse()
        for chunk, event in zip(plain, rich, strict=False):
            pieces.put(event)
            if chunk not in finishing + usage:
                assert reply.readline() + reply.readline() == events([chunk])[0]
        pieces.put(rich[-1])
        pieces.put(None)
        end = reply.read()
    assert without_scores(end) == b"".join(events(finishing + usage))
    assert scores_of(end) == expected


def test_a_choice_that_finishes_in_anothers_chunk_is_still_scored(proxy, upstream, expected):
    chunks = chat_chunks(*REPLIES)
    place = next(i for i, c in enumerate(chunks[1:], 1) if c["choices"][0]["finish_reason"])
    going_on = next(c for c in chunks[place:] if not c["choices"][0]["finish_reason"])
    going_on["choices"] += chunks.pop(place)["choices"]
    send(upstream, events(chunks))
    assert scores_of(proxy.call("POST", CHAT, STREAM | ASKED).body) == expected


BROKEN = {
    "no finish": lambda made: made[:-3],
    "half an event": lambda made: [*made[:-3], made[-3][:30]],
    "bad JSON": lambda made: [*made[:2], b'data: {"choices": [\n\n', *made[2:]],
    "an error": lambda made: [*made[:3], b'data: {"error": {"message": "busy"}}\n\n'],
    "too many tokens": lambda made: [*made[:2], *made[2:3] * MAX_TOKENS, *made[2:]],
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_stream_that_cannot_be_scored_goes_on(proxy, upstream, name):
    before = proxy.metric("qipf_proxy_unscored_total")
    send(upstream, BROKEN[name](events(documents(CHAT, STREAM | ASKED))))
    plain = BROKEN[name](events(documents(CHAT, STREAM)))
    assert proxy.call("POST", CHAT, STREAM).body == b"".join(plain)
    wait_for(lambda: proxy.metric("qipf_proxy_unscored_total") == before + 1)


def test_a_stream_cut_after_its_last_choice_loses_nothing(proxy, upstream):
    def cut():
        yield from events(documents(CHAT, STREAM | ASKED))[:-1]
        raise ConnectionError

    send(upstream, cut())
    with pytest.raises(http.client.IncompleteRead) as raised:
        proxy.call("POST", CHAT, STREAM)
    assert raised.value.partial == b"".join(events(documents(CHAT, STREAM))[:-1])


def test_a_whole_reply_with_too_many_tokens_is_restored(proxy, upstream):
    before = proxy.metric("qipf_proxy_unscored_total", reason="too_large")
    body = {"model": "llm", "user": "012345" * 20}
    assert proxy.call("POST", CHAT, body).body == direct(upstream, CHAT, body)
    wait_for(lambda: proxy.metric("qipf_proxy_unscored_total", reason="too_large") == before + 1)


# ---- From no model to one ----


def test_a_reference_is_collected_labelled_and_fitted(tmp_path, upstream, expected):
    """Its model scores as one fitted on the same numbers in arrays does."""
    parts = np.array_split(np.arange(len(REFERENCE)), 6)
    (models := tmp_path / "models").mkdir()
    flags = ["--record", tmp_path / "record", "--record-models", "llm", "--proxy-deadline", 60]
    with Proxy(models, upstream, *flags) as proxy:
        for number, rows in enumerate(parts):
            replies, name = [REFERENCE[row] for row in rows], f"chatcmpl-{number}"
            if streamed := number % 2 == 1:
                send(upstream, events(chat_chunks(*replies, name=name)))
            else:
                whole = chat(*replies, name=name)
                upstream.answer = lambda _, whole=whole: whole
            reply = proxy.call("POST", CHAT, {"model": "llm", "stream": streamed})
            assert upstream.requests[-1].json()["top_logprobs"] == 5
            assert reply.status == 200 and b"top_logprobs" not in reply.body
            # A stream's id in the header is made up, but the server's own works too.
            key = name if number == 1 else reply.headers["Qipf-Id"]
            labels = [
                {"id": key, "row": place, "correct": bool(RIGHT[row])}
                for place, row in enumerate(rows)
            ]
            assert proxy.post("/v1/models/llm/labels", {"labels": labels}).status < 300
    qipf("fit", "-o", models / "llm.qipf", "--recorded", tmp_path / "record")
    assert inspect(models / "llm.qipf")["logprob_width"] == TOP

    upstream.answer = llm_server.answer
    with Proxy(models, upstream, *flags) as proxy:
        reply = proxy.call("POST", CHAT, STREAM | {"user": "012345"})
    risks = [result["error_probability"] for result in scores_of(reply.body)]
    assert risks == pytest.approx([result["error_probability"] for result in expected], abs=1e-3)
    named = [c["qipf"]["id"] for c in chunks_of(reply.body)[-2]["choices"]]
    assert named == [reply.headers["Qipf-Id"]]
