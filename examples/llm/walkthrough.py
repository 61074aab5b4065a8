"""From questions to flagged answers, with llama.cpp, OpenAI's client and qipfd."""

import argparse
import contextlib
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from convert import convert
from openai import OpenAI
from questions import Question, make_questions

REFERENCE, LIVE = 280, 120


def call(url: str, body: object = None) -> dict[str, Any]:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return int(held.getsockname()[1])


@contextlib.contextmanager
def serving(command: str, health: str, work: Path) -> Iterator[str]:
    """Runs `command` with a free port in place of PORT, and gives its address once it answers."""
    port = free_port()
    words = command.replace("PORT", str(port)).split()
    url, log = f"http://127.0.0.1:{port}", work / f"{words[0]}.log"
    with log.open("w") as file, subprocess.Popen(words, cwd=work, stdout=file, stderr=file) as run:
        try:
            limit = time.monotonic() + 180
            while run.poll() is None and time.monotonic() < limit:
                with contextlib.suppress(OSError):
                    call(url + health)
                    break
                time.sleep(0.2)
            else:
                sys.exit(f"{words[0]} did not start:\n{log.read_text()}")
            yield url
        finally:
            run.terminate()


def llama_cpp(work: Path, threads: int) -> contextlib.AbstractContextManager[str]:
    if not (work / "smollm2.gguf").exists():
        convert(work / "smollm2.gguf")
    command = (
        f"llama-server -m smollm2.gguf --host 127.0.0.1 --port PORT --threads {threads}"
        " --ctx-size 512 --parallel 2 --cache-ram 0 --embeddings --pooling mean"
    )
    return serving(command, "/health", work)


def ask(client: OpenAI, question: Question, max_tokens: int = 16) -> dict[str, Any]:
    """The body of a request to qipfd: the server's two replies, as they came."""
    reply = client.chat.completions.create(
        model="smollm2",
        messages=[{"role": "user", "content": question.text}],
        max_tokens=max_tokens,
        temperature=0,
        stop=["\n"],
        logprobs=True,
        top_logprobs=5,
    )
    embedding = client.embeddings.create(model="smollm2", input=question.text)
    return {"replies": [reply.model_dump()], "embeddings": embedding.model_dump()}


def ask_all(questions: list[Question], work: Path, threads: int) -> list[dict[str, Any]]:
    """Asking is the slow part, so the replies are kept for the next run."""
    kept = work / "asked.json"
    if not kept.exists():
        with llama_cpp(work, threads) as url:
            client = OpenAI(base_url=f"{url}/v1", api_key="unused")
            kept.write_text(json.dumps([ask(client, question) for question in questions]))
    return list(json.loads(kept.read_text()))


def text_of(asked: dict[str, Any]) -> str:
    return str(asked["replies"][0]["choices"][0]["message"]["content"])


def fit(asked: list[dict[str, Any]], right: list[bool], work: Path) -> None:
    files = {
        "replies.jsonl": [each["replies"][0] for each in asked],
        "embeddings.jsonl": [each["embeddings"] for each in asked],
        "correct.txt": [int(each) for each in right],
    }
    for name, lines in files.items():
        (work / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    (work / "models").mkdir(exist_ok=True)
    command = (
        "qipf fit -o models/smollm2.qipf --replies replies.jsonl --activations embeddings.jsonl"
        " --correct correct.txt --flag-rate 0.25"
    )
    print(f"$ {command}", flush=True)
    subprocess.run(command.split(), cwd=work, check=True)


def report(asked: list[dict[str, Any]], right: list[bool], results: list[dict[str, Any]]) -> None:
    for each, result in list(zip(asked, results, strict=True))[:10]:
        mark = "FLAGGED" if result["flagged"] else ""
        print(f"{result['error_probability']:4.0%} {mark:7} {text_of(each)!r}")
    print("\n| answers | count | wrong | predicted |\n| --- | --- | --- | --- |")
    for name, flagged in ("flagged", True), ("the rest", False):
        if rows := [row for row, result in enumerate(results) if result["flagged"] == flagged]:
            wrong = mean(not right[row] for row in rows)
            predicted = mean(results[row]["error_probability"] for row in rows)
            print(f"| {name} | {len(rows)} | {wrong:.0%} | {predicted:.0%} |")


def read_flags(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    usual = Path(__file__).resolve().parents[2] / ".cache/llm"
    parser.add_argument("--work", type=Path, default=usual, help="keeps the model and its replies")
    parser.add_argument("--threads", type=int, default=1, help="for llama.cpp")
    flags = parser.parse_args()
    for program in "llama-server", "qipf", "qipfd":
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH; see README.md")
    flags.work.mkdir(parents=True, exist_ok=True)
    return flags


def main() -> None:
    flags = read_flags(__doc__)
    questions = make_questions(REFERENCE + LIVE)
    print(f"1. Asking SmolLM2 {len(questions)} questions", flush=True)
    asked = ask_all(questions, flags.work, flags.threads)
    right = [one.is_answered_by(text_of(each)) for one, each in zip(questions, asked, strict=True)]
    print(f"2. Fitting on {REFERENCE} replies, marked right or wrong", flush=True)
    fit(asked[:REFERENCE], right[:REFERENCE], flags.work)
    print(f"3. Sending the other {LIVE} to qipfd", flush=True)
    command = "qipfd --models models --listen 127.0.0.1:PORT"
    with serving(command, "/v2/models/smollm2/ready", flags.work) as url:
        answers = [call(f"{url}/v1/models/smollm2/score", each) for each in asked[REFERENCE:]]
    report(asked[REFERENCE:], right[REFERENCE:], [answer["results"][0] for answer in answers])


if __name__ == "__main__":
    main()
