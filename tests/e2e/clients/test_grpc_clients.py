"""The Open Inference Protocol over gRPC, through users' own clients, against the same over HTTP."""

import asyncio
import shutil
import signal
import threading

import grpc
import kserve
import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.http as triton_http
from daemon import Daemon, wait_for
from kserve.protocol.infer_type import RequestedOutput
from programs import classifier_rows, fit, inspect
from protobuf_wire import field, infer_input, infer_parameter, packed
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

Code = grpc.StatusCode
INFERENCE = "inference.GRPCInferenceService"
CHECK = "/grpc.health.v1.Health/Check"
SERVING, NOT_SERVING = field(1, 1), field(1, 2)
GRPC = ["--grpc-listen", "127.0.0.1:0"]

OUTPUTS, ACTIVATIONS, _ = classifier_rows(12, seed=2)
ROWS = {"outputs": OUTPUTS, "activations": ACTIVATIONS}
NAMED = {"logits": OUTPUTS, "early": ACTIVATIONS[:, :6], "late": ACTIVATIONS[:, 6:]}
IDS = np.array([f"é-{row}".encode() for row in range(12)], object)
MASK = np.arange(4) < np.array([[4], [1], [2]])
TOKENS = {name: rows.reshape(3, 4, -1) for name, rows in ROWS.items()} | {"mask": MASK}


@pytest.fixture(scope="module")
def server(every_recipe, tmp_path_factory):
    models = shutil.copytree(every_recipe, tmp_path_factory.mktemp("grpc") / "models")
    outputs, activations, labels = classifier_rows(600, seed=1)
    rows = {"outputs": outputs, "activations": activations, "labels": labels}
    fit(models / "tagger.qipf", **rows, lengths=np.full(200, 3))
    fit(models / "columns.qipf", "--output-columns", "a,b,c,d", **rows)
    (models / "broken.qipf").symlink_to("nowhere")
    with Daemon(models, *GRPC) as daemon:
        yield daemon


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.grpc_address) as connected:
        yield connected


@pytest.fixture
def http(server):
    with triton_http.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def infer(client, model, tensors, wanted=(), **options):
    """Either of Triton's clients."""
    api = triton if isinstance(client, triton.InferenceServerClient) else triton_http
    inputs = [
        api.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in tensors.items()
    ]
    outputs = [api.InferRequestedOutput(name) for name in wanted]
    return client.infer(model, inputs, outputs=outputs or None, **options)


def assert_same(names, tensor, over_http):
    assert names == [output["name"] for output in over_http.get_response()["outputs"]]
    for name in names:
        expected = over_http.as_numpy(name)
        if expected.dtype == object and "data" in over_http.get_output(name):
            expected = np.vectorize(str.encode, [object])(expected)
        np.testing.assert_array_equal(tensor(name), expected, name, strict=True)


def assert_same_reply(reply, over_http):
    envelope, expected = reply.get_response(), over_http.get_response()
    assert_same([output.name for output in envelope.outputs], reply.as_numpy, over_http)
    for member in ["model_name", "model_version", "id"]:
        assert getattr(envelope, member) == expected.get(member, "")
    parameters = {key: value.string_param for key, value in envelope.parameters.items()}
    assert parameters == expected["parameters"]


def call(daemon, method, message):
    path = method if method.startswith("/") else f"/{INFERENCE}/{method}"
    with grpc.insecure_channel(daemon.grpc_address) as channel:
        return channel.unary_unary(path)(message, timeout=120)


def refusal(daemon, method, message):
    with pytest.raises(grpc.RpcError) as caught:
        call(daemon, method, message)
    return caught.value.code(), caught.value.details()


def as_type(dtype):
    return {name: rows.astype(dtype) for name, rows in ROWS.items()}


SPOILT = ROWS | {"outputs": np.where(np.arange(12)[:, None] == 5, np.nan, OUTPUTS)}
NEAR = {"parameters": {"neighbours": 3}}
REQUESTS = {
    "named tensors": (
        "net",
        NAMED,
        "prediction_set",
        {"request_id": 'é "1"', "model_version": "3"},
    ),
    "no labels": ("unlabelled", ROWS, "uncertainty", {"model_version": "any"}),
    "regression": ("values", ROWS, "intervals", {}),
    "centres": ("centres", {"x": ACTIVATIONS}, "log_density", {}),
    "weights": ("weights", {"outputs": OUTPUTS}, "modes", {}),
    "layers": ("layers", ROWS, "uncertainty", {}),
    "FP16": ("unlabelled", as_type("f2"), "modes", {}),
    "BF16": ("unlabelled", as_type(ml_dtypes.bfloat16), "modes", {}),
    "a failed row": ("unlabelled", SPOILT, "error", {}),
    "text ids": ("net", NAMED | {"ids": IDS}, "id", {}),
    "long ids": ("net", NAMED | {"ids": np.arange(12) + 2**62}, "id", {}),
    "ids with a NUL": ("net", NAMED | {"ids": IDS + b"\0x"}, "valid", {}),
    "neighbours": ("net", NAMED, "neighbours.distance", NEAR),
    "chosen outputs": ("net", NAMED, "flagged", {"wanted": ["modes", "flagged"]}),
    "flag rate": ("net", NAMED, "flagged", {"parameters": {"flag_rate": 0.6, "other": True}}),
    "columns": ("columns", ROWS, "prediction", {"parameters": {"output_columns": "d,a,b,c"}}),
    "tokens": ("tagger", TOKENS, "tokens.lengths", {"wanted": ["tokens"]}),
}


@pytest.mark.parametrize("case", REQUESTS)
def test_triton_gets_what_http_gives(client, http, case):
    model, tensors, expected_output, options = REQUESTS[case]
    reply = infer(client, model, tensors, **options)
    assert reply.as_numpy(expected_output).size > 0
    assert_same_reply(reply, infer(http, model, tensors, **options))


@pytest.mark.parametrize(
    "dtype", ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "raw"]
)
def test_kserve_gets_what_http_gives(server, http, dtype):
    """Its client sends lists as typed contents and arrays raw, even in one request."""
    tensors = {name: x * 3 if dtype[0] != "u" else abs(x * 3) for name, x in TOKENS.items()}
    tensors = {name: x.astype("f4" if dtype == "raw" else dtype) for name, x in tensors.items()}
    tensors |= {"mask": MASK, "ids": IDS[:3]}
    inputs = [
        kserve.InferInput(
            name,
            list(x.shape),
            np_to_triton_dtype(x.dtype),
            x if dtype == "raw" and name != "mask" else x.ravel().tolist(),
        )
        for name, x in tensors.items()
    ]
    wanted = ["tokens", "id"]
    request = kserve.InferRequest(
        "tagger",
        inputs,
        request_id="mine",
        parameters={"flag_rate": "0.6"},  # its parameters cannot be floats
        request_outputs=[RequestedOutput(name) for name in wanted] if dtype != "raw" else None,
    )

    async def talk():
        async with kserve.InferenceGRPCClient(server.grpc_address) as connected:
            return await connected.infer(request)

    reply = asyncio.run(talk())
    expected = infer(
        http, "tagger", tensors, wanted if dtype != "raw" else (), parameters={"flag_rate": 0.6}
    )
    assert reply.id == "mine"
    names = [output.name for output in reply.outputs]
    assert_same(names, lambda name: reply.get_output_by_name(name).as_numpy(), expected)


def test_probes(server, client):
    async def talk():
        async with kserve.InferenceGRPCClient(server.grpc_address) as connected:
            assert await connected.is_server_live() and await connected.is_server_ready()
            return [await connected.is_model_ready(name) for name in ["net", "absent"]]

    assert asyncio.run(talk()) == [True, False]
    assert client.is_server_live() and client.is_server_ready()
    versions = ["", "3", "4"]
    assert [client.is_model_ready("net", version) for version in versions] == [True, True, False]


def test_metadata_is_the_same_as_over_http(client, http):
    assert client.get_server_metadata(as_json=True) == http.get_server_metadata()
    for model in ["net", "values", "weights", "tagger"]:
        metadata = {"versions": []} | client.get_model_metadata(model, as_json=True)
        for tensor in metadata["inputs"] + metadata["outputs"]:
            tensor["shape"] = [int(length) for length in tensor["shape"]]
        assert metadata == http.get_model_metadata(model)
    with pytest.raises(InferenceServerException, match="NOT_FOUND.*expected '3'"):
        client.get_model_metadata("net", "4")


def test_the_repository(server, client, http):
    def index():
        models = client.get_model_repository_index(as_json=True)["models"]
        return {model["name"]: {"reason": ""} | model for model in models}

    assert "cannot open" in index()["broken"]["reason"]
    client.unload_model("net")
    assert index()["net"] == {"name": "net", "state": "UNAVAILABLE", "reason": "unloaded"}
    ready = service_pb2.RepositoryIndexResponse.FromString(
        call(server, "RepositoryIndex", field(2, 1))
    )
    assert {"net", "values"} & {model.name for model in ready.models} == {"values"}
    with pytest.raises(InferenceServerException, match="parameters.config is not supported"):
        client.load_model("net", config="{}")
    client.load_model("net")
    assert index()["net"] in http.get_model_repository_index()
    assert index()["net"]["state"] == "READY"

    # KServe puts the name in the first field, and reads a reply.
    for method, loaded in [("RepositoryModelUnload", False), ("RepositoryModelLoad", True)]:
        assert call(server, method, field(1, "net")) == field(1, "net") + field(2, 1)
        assert client.is_model_ready("net") == loaded
    with pytest.raises(InferenceServerException, match="cannot load model '../models/net'"):
        client.load_model("../models/net")


def test_rows_are_recorded_before_there_is_a_model(tmp_path):
    record = tmp_path / "record"
    (models := tmp_path / "models").mkdir()
    outputs, activations, _ = classifier_rows(300, seed=3)
    with (
        Daemon(models, *GRPC, "--record", record, "--record-models", "new") as daemon,
        triton.InferenceServerClient(daemon.grpc_address) as client,
        pytest.raises(InferenceServerException, match="NOT_FOUND.*only being recorded"),
    ):
        infer(client, "new", {"outputs": outputs, "activations": activations})
    fit(models / "new.qipf", "--recorded", record)
    assert inspect(models / "new.qipf")["activation_width"] == 16


def test_calls_are_counted_under_their_model(server, client):
    labels = {"model": "layers", "route": "grpc_infer", "status": 200}
    before = server.metric("qipf_requests_total", **labels)
    infer(client, "layers", ROWS)
    assert server.metric("qipf_requests_total", **labels) == before + 1


WEIGHTS = field(1, "weights")
FOUR = field(6, bytes(16))
ROW = WEIGHTS + infer_input("outputs", "FP32", [1, 4], FOUR)


def one_input(datatype, shape, *contents):
    return WEIGHTS + infer_input("outputs", datatype, shape, *contents)


BAD_MESSAGES = {
    "expected this method's request in protobuf": ROW[:-1],
    "expected a list of tensors, got none": WEIGHTS,
    "name: expected UTF-8 with no NUL": ROW + field(1, "weights\0x"),
    "id: expected UTF-8": ROW + field(3, b"\xff"),
    "id: expected at most": ROW + field(3, "x" * 5000),
    "expected a name for each tensor": WEIGHTS + infer_input("", "FP32", [1, 4], FOUR),
    "unknown datatype 'FP8'": one_input("FP8", [1, 4]) + field(7, bytes(4)),
    "FP16 and BF16 go in raw_input_contents": one_input("FP16", [1, 4], FOUR),
    "all of its FP64 values in fp64_contents": one_input("FP64", [1, 4], FOUR),
    "shape has 8 values, but fp32_contents has 4": one_input("FP32", [2, 4], FOUR),
    "contents came more than once": one_input("FP32", [2, 4], FOUR, FOUR),
    "needs 16 bytes of FP32, but the size": one_input("FP32", [1, 4]) + field(7, bytes(15)),
    "got neither": one_input("FP32", [1, 4]),
    "0 inputs that have no contents, got 1": ROW + field(7, bytes(16)),
    "expected whole numbers from 0, got -1": one_input("FP32", [-1, 4], FOUR),
    "overflows": one_input("FP32", [2**40, 2**40], FOUR),
    "at most 8 axes": one_input("FP32", [1] * 9, FOUR),
    "got an empty shape": one_input("FP32", [0, 4]),
    "expected numbers, got datatype BOOL": one_input("BOOL", [1, 4], packed(1, [1] * 4)),
    "came twice": ROW + ROW,
    "got 'nothing'": ROW + field(6, field(1, "nothing")),
    "shared memory": ROW + field(6, field(1, "valid") + field(2, field(1, "shared_memory_region"))),
    "say how many neighbours": ROW + field(6, field(1, "neighbours.id")),
    "share between 0 and 1, got 1.5": ROW + infer_parameter("flag_rate", 1.5),
    "flag_rate: expected a number": ROW + infer_parameter("flag_rate", "0.1 or so"),
}


@pytest.mark.parametrize("cause", BAD_MESSAGES)
def test_a_bad_message_is_refused_with_its_cause(server, cause):
    code, details = refusal(server, "ModelInfer", BAD_MESSAGES[cause])
    assert code == Code.INVALID_ARGUMENT and cause in details


def test_an_unknown_model_or_version(client):
    with pytest.raises(InferenceServerException, match="INVALID_ARGUMENT.*expected '3'"):
        infer(client, "net", NAMED, model_version="4")
    with pytest.raises(InferenceServerException, match="NOT_FOUND.*unknown model 'absent'"):
        infer(client, "absent", ROWS)


@pytest.mark.parametrize("tiny", [field(15, 0), field(5, b""), field(4, b""), field(7, b"")])
def test_a_flood_of_tiny_fields_is_refused(server, tiny):
    code, details = refusal(server, "ModelInfer", ROW + tiny * 500_000)
    assert code == Code.RESOURCE_EXHAUSTED and "too many fields" in details


def test_unknown_fields_and_long_lists_of_short_ids_are_no_flood(server):
    count = 33_000  # just past a size at which protobuf-c doubles its table
    ids = b"".join(field(8, str(row)) for row in range(count))
    message = one_input("FP32", [count, 4], field(6, bytes(16 * count))) + field(15, 0) * 100
    message += infer_input("ids", "BYTES", [count], ids)
    message += field(6, field(1, "valid")) + field(6, field(1, "id"))
    reply = service_pb2.ModelInferResponse.FromString(call(server, "ModelInfer", message))
    assert triton.InferResult(reply).as_numpy("id")[-1] == str(count - 1).encode()


def test_the_health_check(server):
    assert call(server, CHECK, b"") == call(server, CHECK, field(1, INFERENCE)) == SERVING
    assert refusal(server, CHECK, field(1, "other"))[0] == Code.NOT_FOUND
    assert refusal(server, "/grpc.health.v1.Health/Watch", b"")[0] == Code.UNIMPLEMENTED
    assert refusal(server, "ModelConfig", WEIGHTS)[0] == Code.UNIMPLEMENTED


@pytest.mark.parametrize(
    ("path", "expected"), [(CHECK, NOT_SERVING), (f"/{INFERENCE}/ServerReady", field(1, 0))]
)
def test_a_stopping_daemon_says_so(every_recipe, path, expected):
    stopping = threading.Event()

    def late_message():
        stopping.wait(120)
        yield b""

    with (
        Daemon(every_recipe, *GRPC, "--shutdown-timeout", 120) as daemon,
        grpc.insecure_channel(daemon.grpc_address) as channel,
    ):
        assert channel.unary_unary(CHECK)(b"") == SERVING
        held = channel.stream_unary(path).future(late_message())
        # A later call on that connection is answered, so the held one has arrived.
        assert channel.unary_unary(CHECK)(b"") == SERVING
        daemon.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "stopping" in daemon.log)
        stopping.set()
        assert held.result(120) == expected
        assert daemon.process.wait(120) == 0
