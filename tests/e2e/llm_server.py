"""Answers as an OpenAI-style server would, with the log-probabilities that a request asks for.

The request's `user` lists which of REPLIES the choices are; "-" is a call of a tool, which has no
log-probabilities. Under /llama it behaves as llama.cpp was seen to."""

import json

from llm_replies import chat, chat_chunks, completion, content, draw, embeddings, envelope, lists
from upstream import Answer

REPLIES, VECTORS, _ = draw(6, seed=2)
EVENTS = {"Content-Type": "text/event-stream"}


def alternatives_asked(body, is_chat, is_llama):
    """None if no log-probabilities are wanted."""
    if not is_chat:
        return (body.get("logprobs") or None) if is_llama else body.get("logprobs")
    if not body.get("logprobs"):
        return None
    return max(body.get("top_logprobs", 20), 1) if is_llama else body.get("top_logprobs") or 0


def with_ids(logprobs):
    return {"content": [{"id": 7} | token for token in logprobs["content"]]}


def completion_chunks(replies, form):
    """The choices take turns, and as in vLLM the last token's chunk is the one that finishes."""
    chunks = []
    for step in range(max(map(len, replies))):
        for index, reply in enumerate(replies):
            if step < len(reply):
                chunks.append(completion([reply[step]], form=form))
                reason = "length" if step == len(reply) - 1 else None
                chunks[-1]["choices"][0] |= {"index": index, "finish_reason": reason}
    return chunks


def documents(path, body):
    """The reply alone in a list, or its chunks."""
    is_chat, is_llama = "/chat/" in path, path.startswith("/llama")
    count = alternatives_asked(body, is_chat, is_llama)
    picks = body.get("user", "0")
    replies = [
        [(text, own, top[: count or 0]) for text, own, top in REPLIES[int(pick.replace("-", "0"))]]
        for pick in picks
    ]
    form = (lambda reply: with_ids(content(reply))) if is_llama else lists
    if is_chat:
        made = chat_chunks(*replies) if body.get("stream") else [chat(*replies)]
    elif body.get("stream"):
        made = completion_chunks(replies, form)
    else:
        choices = [
            completion(reply, form=form)["choices"][0] | {"index": index}
            for index, reply in enumerate(replies)
        ]
        made = [envelope("cmpl-1", "text_completion", choices)]
    for choice in (choice for each in made for choice in each["choices"]):
        if choice.get("logprobs") and (count is None or picks[choice["index"]] == "-"):
            choice["logprobs"] = None
        if is_llama and is_chat and (logprobs := choice.pop("logprobs", None)):
            choice["logprobs"] = with_ids(logprobs)
    return made


def events(chunks, newline="\n"):
    texts = [*map(json.dumps, chunks), "[DONE]"]
    return [f"data: {text}{newline}{newline}".encode() for text in texts]


def answer(request):
    body = request.json()
    if request.path.endswith("/embeddings"):
        return embeddings(VECTORS, packed=body.get("encoding_format") == "base64")
    made = documents(request.path, body)
    return Answer(iter(events(made)), headers=EVENTS) if body.get("stream") else made[0]
