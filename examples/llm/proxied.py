"""Checks, with llama.cpp and OpenAI's client, that the proxy adds only `qipf` to a reply."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI
from questions import make_questions
from walkthrough import ask, free_port, llama_cpp, read_flags, serving

REFERENCE = 60
QUESTION = "What is the capital of France?"
# With its cache, llama.cpp computes slightly different numbers the second time.
SETTINGS = {"temperature": 0, "max_tokens": 4, "extra_body": {"cache_prompt": False}}
TOOL = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}
NEVER_THE_SAME = {"id", "created", "timings"}


Json = dict[str, Any]

CHAT_WISHES: list[Json] = [
    {},
    {"logprobs": True},
    {"logprobs": True, "top_logprobs": 0},
    {"logprobs": True, "top_logprobs": 2},
    {"n": 2},
]
LEGACY_WISHES: list[Json] = [{}, {"logprobs": 0}, {"logprobs": 2}]
CASES: list[tuple[str, Json]] = [
    *(("chat", wish | {"stream": stream}) for stream in (False, True) for wish in CHAT_WISHES),
    ("chat", {"stream": True, "stream_options": {"include_usage": True}}),
    ("chat", {"stream": True, "tools": [TOOL]}),
    *(("text", wish | {"stream": stream}) for stream in (False, True) for wish in LEGACY_WISHES),
    ("embed", {}),
    ("embed", {"encoding_format": "float"}),
]


def request(client: OpenAI, kind: str, more: Json) -> list[Json]:
    """The reply alone in a list, or its chunks."""
    if kind == "chat":
        messages = [{"role": "user", "content": QUESTION}]
        reply = client.chat.completions.create(model="chat", messages=messages, **SETTINGS, **more)
    elif kind == "text":
        reply = client.completions.create(model="chat", prompt=QUESTION, **SETTINGS, **more)
    else:
        reply = client.embeddings.create(model="embed", input=QUESTION, **more)
    return [part.to_dict() for part in (reply if more.get("stream") else [reply])]


def take_apart(parts: list[Json]) -> tuple[list[Json], list[Json]]:
    """The parts without their scores, and the scores."""
    plain = [{key: part[key] for key in part.keys() - NEVER_THE_SAME} for part in parts]
    items = [item for part in plain for item in part.get("choices", part.get("data", []))]
    # Several choices take turns by chance, so only the order within each one counts.
    if any(item["index"] > 0 for item in items):
        plain.sort(key=lambda part: [choice["index"] for choice in part["choices"]])
    return plain, [item.pop("qipf") for item in items if "qipf" in item]


def fit(client: OpenAI, work: Path) -> None:
    """Two small models, named as the requests above name theirs."""
    asked = [ask(client, question, max_tokens=4) for question in make_questions(REFERENCE)]
    (work / "proxied").mkdir(exist_ok=True)
    for name, flag, key in (
        ("chat", "--replies", "replies"),
        ("embed", "--activations", "embeddings"),
    ):
        reference = work / "proxied" / f"{name}.jsonl"
        reference.write_text("".join(json.dumps(each[key]) + "\n" for each in asked))
        command = ["qipf", "fit", "-o", str(reference.with_suffix(".qipf")), flag, str(reference)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def compare(direct: OpenAI, proxied: OpenAI) -> bool:
    all_well = True
    for kind, more in CASES:
        wanted, _ = take_apart(request(direct, kind, more))
        got, scores = take_apart(request(proxied, kind, more))
        # llama.cpp gives no log-probabilities in a stream with tools.
        rows = 0 if "tools" in more else more.get("n", 1)
        well = got == wanted and len(scores) == rows
        found = [round(score["uncertainty"], 3) for score in scores]
        print("same " if well else "WRONG", kind, json.dumps(more)[:60], found, flush=True)
        all_well &= well
    return all_well


def main() -> None:
    flags = read_flags(__doc__)
    with llama_cpp(flags.work, flags.threads) as url:
        direct = OpenAI(base_url=f"{url}/v1", api_key="unused")
        fit(direct, flags.work)
        address = f"127.0.0.1:{free_port()}"
        command = f"qipfd --models proxied --listen 127.0.0.1:PORT --proxy-listen {address}"
        with serving(f"{command} --upstream {url}", "/v2/models/chat/ready", flags.work):
            all_well = compare(direct, OpenAI(base_url=f"http://{address}/v1", api_key="unused"))
    sys.exit(0 if all_well else 1)


if __name__ == "__main__":
    main()
