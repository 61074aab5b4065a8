"""seeds.py TARGET FOLDER writes a fuzz target's first inputs. QIPF_BUILD names a build of qipf."""

import base64
import gzip
import io
import json
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
import llm_replies as llm
import programs
from protobuf_wire import field, infer_input, infer_parameter, packed

# The first byte of a request, as fuzz.c reads it.
MODELS = range(8)
OPTION = 0x80

ROWS = [[1, -2.5e-3, None], [0.1, 1e30, 3]]
NAMED = {"logits": ROWS, "a": [[1, 2, 3], [4, 5, 6]], "b": [[7], [8]]}
PAIRS = [[["b", 0.5], ["a", 0.25], ["c", 0.25]], [["a", 1], ["c", None], ["b", "-inf"]]]
LABELS = [[{"label": label, "score": score} for label, score in row] for row in PAIRS]
KEYED = [
    dict(PAIRS[0]),
    PAIRS,
    LABELS,
    LABELS[0],
    [LABELS[1][0]],
    [*map(dict, PAIRS)],
    [{"1": 0.5, "0": 0.5}],
]
SEQUENCES = [
    {"outputs": [ROWS, ROWS[:1], None], "logprobs": [None, ROWS[:1], ROWS]},
    {"outputs": [ROWS, ROWS], "logprobs": [ROWS, ROWS], "attention_mask": [[0, True], [1, 1]]},
    {"outputs": ROWS * 2, "logprobs": ROWS * 2, "lengths": [1, 3]},
]
COLUMNS = {"output_columns": ["b", "c", "a"], "activation_columns": "y,x"}


def text(document):
    return json.dumps(document).encode()


def requests(bodies, option=0):
    return [bytes([model | option]) + body for model in MODELS for body in bodies]


def tensor(name, columns, datatype="FP32", **values):
    return {"name": name, "shape": [2, columns], "datatype": datatype, **values}


def tensor_lists(field, **rest):
    in_json = [tensor("outputs", 3, data=ROWS), tensor("activations", 2, data=[1, 2, 3, 4])]
    in_binary = [
        tensor("logits", 3, "BF16", parameters={"binary_data_size": 12}),
        tensor("a", 3, "INT8", parameters={"binary_data_size": 6}),
        tensor("b", 1, "FP64", data=[1, 2]),
        tensor("label", 1, "BYTES", data=["x", "é"]),
    ]
    return [text({field: in_json, **rest}), text({field: in_binary, **rest}) + b"\n" + b"x" * 18]


def native():
    options = {"id": "é\n😀", "fields": ["modes"], "flag_rate": 0.01, "model_version": 1}
    bodies = [
        {"outputs": ROWS, "activations": [None, [1, 2]], "other": [{"a": True}], **options},
        {"outputs": {"logits": ROWS}, "activations": NAMED},
        *({**form, "fields": ["tokens"]} for form in SEQUENCES),
        {"outputs": ROWS, "activations": [["-inf", 1], None], **COLUMNS},
        {"outputs": {"a": [1], "b": [2], "c": [3]}, "activations": {"y": [1], "x": [2]}},
        *({"outputs": rows, "activations": [{"y": 1, "x": 2, "z": 3}]} for rows in KEYED),
    ]
    samples = text({"values": [1, None, 2.5], **options})
    return requests([text(body) for body in bodies]) + requests([samples], OPTION)


def tensors():
    wanted = [{"name": "modes", "parameters": {"binary_data": False}}, {"name": "error"}]
    parameters = {"binary_data_output": True, "flag_rate": 0.1, "model_version": "1", **COLUMNS}
    bodies = tensor_lists("inputs") + tensor_lists(
        "inputs", id="x", outputs=wanted, parameters=parameters
    )
    padded = {**tensor("outputs", 3, data=ROWS * 2), "shape": [2, 2, 3]}
    for marks in [
        tensor("mask", 2, "BOOL", data=[True, False] * 2),
        tensor("lengths", 1, data=[2, 2]),
    ]:
        inputs = [padded, {**padded, "name": "logprobs"}, marks]
        bodies.append(text({"inputs": inputs, "outputs": [{"name": "tokens"}]}))
    repository = text({"ready": True, "parameters": {"config": "{}"}})
    return requests([*bodies, bytes(4)]) + requests([repository], OPTION)


def grpc():
    raw = infer_input("logits", "BF16", [2, 3]) + field(7, bytes(12))
    raw += infer_input("a", "INT8", [2, 3]) + field(7, bytes(6))
    raw += infer_input("b", "FP64", [2, 1], field(7, bytes(16)))
    typed = infer_input("outputs", "FP32", [2, 3], field(6, bytes(24)))
    typed += infer_input("activations", "INT16", [2, 2], packed(2, [1, -2, 3, 4]))
    ids = [
        infer_input("ids", "BYTES", [2], field(8, "é") + field(8, "")),
        infer_input("ids", "UINT64", [2, 1], packed(5, [1, -1])),
        infer_input("ids", "BYTES", [2]) + field(7, b"\1\0\0\0a" * 2),
    ]
    parameters = {"flag_rate": 0.1, "neighbours": "2", "model_version": 1, "other": True}
    options = field(2, "1") + field(3, "x") + infer_parameter("activation_columns", "y,x")
    options += b"".join(infer_parameter(*item) for item in parameters.items())
    options += field(6, field(1, "modes") + field(2, field(1, "binary_data")))
    padded = field(6, field(1, "tokens"))
    padded += infer_input("mask", "BOOL", [2, 2], packed(1, [1, 0, 1, 1]))
    for name in ["outputs", "logprobs"]:
        padded += infer_input(name, "FP32", [2, 2, 3]) + field(7, bytes(48))
    bodies = [raw, raw + options, typed + options, padded, *(typed + each for each in ids)]
    others = [field(2, 1), field(2, "net") + field(3, field(1, "config")), field(1, "net")]
    return requests([field(1, "net") + body for body in bodies]) + requests(others, OPTION)


def events():
    shape = {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "1"}, {"size": "3"}]}}
    documents = [
        *KEYED,
        *SEQUENCES,
        {"predictions": [{"outputs": ROWS}, {"outputs": ROWS[:1]}]},
        {"results": PAIRS},
        {"specversion": "1.0", "data": {"predictions": [*map(dict, PAIRS)]}},
        {"data": {"names": ["b", "c", "a"], "tftensor": {**shape, "tensorContent": "A" * 16}}},
        {"data": {"tftensor": {**shape, "floatVal": [1, "NaN", 3]}}},
        {"outputs": [tensor("predict", 3, data=ROWS)] * 3 + [tensor("shared", 1)]},
        {"predictions": ROWS},
        {"predictions": [{"logits": [1, 2, 3], "a": [[1], [2], [3]], "b": 1, "c": "x"}] * 2},
        {"outputs": NAMED},
        {"jsonData": NAMED},
        {"data": {"ndarray": ROWS}},
        {"data": {"tensor": {"shape": [1, 3], "values": [1, float("nan"), float("-inf")]}}},
        {"name": "m", "platform": "", "outputs": []},
        ROWS,
    ]
    bodies = [*map(text, documents), *tensor_lists("outputs", id="x", model_version="1")]
    bodies += [gzip.compress(bodies[0], mtime=0), zlib.compress(bodies[0], 0)]
    envelope = {"type": "io.seldon.serving.inference.response", "id": "e", "modelid": "m"}
    data = [
        {"data": ROWS},
        {"data": json.dumps(ROWS)},
        {"data_base64": base64.b64encode(text(ROWS)).decode()},
    ]
    return requests(bodies) + requests([text(envelope | item) for item in data], OPTION)


def framing():
    messages = [bytes(5), b"\1\0\0\0\3abc", b"\0\0\0\1\0" + bytes(256)]
    headers = [b"250m", b"99999999H", b"application/grpc+proto", b"identity, gzip", b" 5% \xc3\xa9"]
    return [b"\2" + each for each in messages + headers]


def headers():
    return [b"Connection: close, X-Hop\r\nX-Hop: 1\r\nSet-Cookie: a\r\n\tb\r\nEmpty:\r\n"]


def labels():
    answers = [1, "a", "out_of_scope", [0, 1, 0], [0.5, 1, 2], ["a", "b"], True]
    listed = [{"id": "i", "row": 1, "key": "1f", "label": answer} for answer in answers]
    listed += [{"id": 7, "correct": False, "fine": True}, {"id": "i", "out_of_scope": True}]
    response = {"meta": {"puid": "p"}, "data": {"ndarray": ROWS}}
    feedback = [
        {"response": response, "reward": 1},
        {"response": response, "truth": {"data": {"ndarray": [[0, 1, 0], "a"]}}},
        {"truth": {"data": {"tensor": {"shape": [1, 3], "values": [0, 1, 0]}}}},
        {"truth": {"strData": "a"}},
    ]
    bodies = [text({"labels": [label, label]}) for label in listed]
    return requests(bodies) + requests([*map(text, feedback)], OPTION)


def record():
    def string(value):
        return bytes([len(value)]) + value + b"\0"

    def entry(*tensors, rows=2, count=2, sections=b""):
        payload = struct.pack("<qIB", 0, count, len(tensors)) + b"".join(
            map(string, [b"i", b"", b"1"])
        )
        for name, dtype, size, columns in tensors:
            payload += string(name) + struct.pack("<BII", dtype, columns, rows)
            payload += bytes(rows * columns * size)
        payload += sections
        return struct.pack("<II", len(payload), 0) + payload

    named = entry((b"logits", 1, 4, 3), (b"a", 2, 2, 3), (b"b", 0, 8, 1))
    lengths = struct.pack("<BIBII", 1, 9, 0, 1, 2) + struct.pack("<BIB", 200, 1, 0)
    tokens = [
        entry((name, 1, 4, 3), rows=3, sections=lengths) for name in (b"outputs", b"logprobs")
    ]
    steps = entry((b"outputs", 1, 4, 6), sections=struct.pack("<BIBI", 2, 5, 0, 2))
    head = struct.pack("<24sd4I", b"revision", 0.5, 3, 0, 0, 0)
    verdict = struct.pack("<q3dBB", 1, 0.1, 0.2, 0.3, 7, 2)
    sections = struct.pack("<BI2I4s", 3, 12, 8, 10, b"a\0b\0")
    sections += struct.pack("<BI", 4, len(head + verdict * 2)) + head + verdict * 2
    judged = entry((b"outputs", 1, 4, 3), sections=sections)
    numbers = entry((b"outputs", 1, 4, 3), rows=1, count=1)
    label = struct.pack(
        "<qQq4I4BId", 0, 1, 0, 0, 1, len(head + verdict), len(numbers), 1, 0, 2, 2, 0, 1
    )
    label += head + verdict + struct.pack("<3I4s", 12, 14, 15, b"i")
    labelled = struct.pack("<II", len(label), 0) + label + numbers
    plain = [*tokens, tokens[0] + steps, named * 2, entry((b"outputs", 11, 1, 3)) * 3 + named]
    return requests([*plain, judged, labelled * 2])


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def npy():
    grid = np.arange(6).reshape(2, 3)
    arrays = [grid.astype(dtype) for dtype in ["<f2", ">f4", "<f8", ">i8", "u1", "?"]]
    arrays += [np.asfortranarray(grid), grid[None, ..., None], np.array(["é", "bc"])]
    arrays += [np.array([b"a", b"bc"]), np.zeros(2, "f4,i2")]
    archives = [saved(save, a=grid, b=grid) for save in (np.savez, np.savez_compressed)]
    return [saved(np.save, array) for array in arrays] + archives


def without_length(file):
    """The form that fuzz_safetensors reads."""
    end = 8 + struct.unpack_from("<Q", file)[0]
    return file[8:end] + b"\n" + file[end:]


def safetensors_files():
    grid = np.arange(6).reshape(2, 3)
    contents = [{"outputs": grid.astype("f2")}, {"a": grid.astype("f4"), "b1": grid, "c": grid > 1}]
    files = [safetensors.numpy.save(content, {"format": "pt"}) for content in contents]
    return files + [without_length(file) for file in files]


def openai():
    (one, other), vectors, _ = llm.draw(2, seed=0)
    one, other = one[:1], other[:1]
    chat = [{"messages": []}, {"messages": [], "logprobs": True, "top_logprobs": 1, "tools": [1]}]
    legacy = [{"stream": True, "echo": False}, {"logprobs": 1}]
    from_llama = llm.completion(one, form=lambda _: {"content": [{"id": 1, "logprob": 0}]})
    exchanges = [
        (0, chat, json.dumps(llm.chat(one, other))),
        (0, legacy, json.dumps(llm.completion(one))),
        (0, chat + legacy, json.dumps(from_llama)),
        (0, [{}], json.dumps(llm.embeddings(vectors[:, :2], packed=True))),
        (OPTION, chat, llm.transcript(llm.chat_chunks(one, other))),
        (OPTION, legacy, llm.transcript(llm.completion_chunks(one + other))),
    ]
    return [
        bytes([option | model]) + f"{json.dumps(request)}\n{reply}".encode()
        for option, requests, reply in exchanges
        for request in requests
        for model in MODELS[-2:]
    ]


def editing():
    scores = {"name": "flagged", "parameters": {"binary_data": True}}
    wishes = [[], None, [scores], [scores, {"name": "label"}, {"name": "a"}]]
    asked = [each for wish in wishes for each in tensor_lists("inputs", outputs=wish)]
    bodies = [request + b"\t" + reply for request in asked for reply in tensor_lists("outputs")]
    documents = [text({**NAMED, 'é"': "]"}), text(PAIRS + ROWS), b" { } ", b"[ 1 , [] ]"]
    spliced = [bytes([OPTION, chosen]) + each for chosen in (3, 0x7F, 0xC5) for each in documents]
    return requests(bodies) + spliced


def replies():
    (one, other), vectors, _ = llm.draw(2, seed=0)
    one, other = one[:2], other[:1]
    stream = llm.transcript(llm.chat_chunks(one, other))
    documents = [
        [llm.chat(one, other), llm.batch_line("a", llm.echoed(one, "b"))],
        [llm.completion_chunks(one), stream, {"error": {"message": "busy"}}],
        [llm.embeddings(vectors), llm.embeddings(vectors, packed=True)],
        [llm.batch_line("a", llm.embeddings(vectors))],
    ]
    bodies = [body.encode() for body in [stream, *map(llm.lines, documents)]]
    return [bytes([option]) + body for option in (0, OPTION) for body in bodies]


def tables():
    texts = [
        "1,2\n3,4\n",
        '\ufeffTitle\r\n,a,b\r\n0,"1.5",nan\r\n\r\n1,-inf,2e3\r\n',
        "a;b\n1,5;2\n3;4,5\n",
        "label\tb\ncat\t1\ndog\t2\n",
        "# comment\n1 2\n3 4\n",
        'id,z,n\n,,\n7,,1\n8,"[1, np.float32(2)]",2\n9,tensor([3 4]),3\n',
        '[null, [{"label": "a", "score": 1}, {"label": "b", "score": 0}]]',
        '{"id": 1, "z": {"type": 0, "size": 3, "indices": [1], "values": [2]}}\n{}\n',
        '{"labels": ["a", "b"], "scores": [1, 0]}',
        '{"columns": ["id", "a"], "index": [3, 4], "data": [[1, 2], [3, null]]}',
        json.dumps(ROWS),
        json.dumps({"outputs": ROWS, "a": ["x", "y"]}),
        '{"a": [1, 2], "b": 3}\n{"a": [NaN, 5], "b": 6}\n',
    ]
    return [item.encode() for item in texts] + [texts[3].encode("utf-16")]


def model():
    outputs, activations, labels = programs.classifier_rows(120, 0, classes=3, width=3)
    both = {"outputs": outputs, "activations": activations}
    small = ["--modes", 2, "--flag-rate", 0.2]
    fits = [
        (["--output-tensors", "y", "--model-version", 1], both),
        (["--coverage-by", "class", "--max-centres", 12], {**both, "labels": labels}),
        (["--task", "regression"], {**both, "labels": outputs + activations}),
        ([], {"outputs": outputs[:, :1], "labels": labels > 0}),
        ([], {"centres": activations[:20]}),
        (["--query", "each"], {"centres": activations[:20, :1], "outputs": outputs}),
        (["--recipe", "activations", "--silverman", "20,30"], {**both, "labels": labels}),
        (["--window", 0], {"signal": outputs[:, 0]}),
        (["--window", 8], {"signal": outputs[:, 0]}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.qipf")
        for flags, arrays in fits:
            programs.fit(path, *small, *flags, **arrays)
            yield without_length(path.read_bytes())
    yield without_length((programs.ROOT / "tests" / "fixtures" / "format-3.qipf").read_bytes())


if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    makers = [
        native,
        tensors,
        grpc,
        framing,
        headers,
        events,
        replies,
        openai,
        editing,
        labels,
        record,
        npy,
        tables,
        model,
    ]
    by_name = {maker.__name__: maker for maker in makers} | {"safetensors": safetensors_files}
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(by_name[target]()):
        (folder / f"seed-{number}").write_bytes(seed)
