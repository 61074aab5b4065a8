"""A gRPC client on a bare socket, which can do what a real one never would."""

import socket
import struct
from dataclasses import dataclass, field
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events
import h2.settings
import numpy as np
import protobuf_wire as wire
from daemon import PATIENCE

GRPC = ["--grpc-listen", "127.0.0.1:0"]
SERVICE = "/inference.GRPCInferenceService/"
INFER, LIVE, METADATA = (SERVICE + name for name in ["ModelInfer", "ServerLive", "ServerMetadata"])


def infer_request(model, outputs):
    outputs = np.asarray(outputs, np.float32)
    described = wire.infer_input("outputs", "FP32", outputs.shape)
    return wire.field(1, model) + described + wire.field(7, outputs.tobytes())


def quick_request(rows=1):
    return infer_request("weights", np.arange(4 * rows).reshape(rows, 4) % 7)


def slow_request(rows):
    return infer_request("slow", np.full((rows, 1), 0.5))


def padded(request, size):
    """The same request in exactly `size` bytes, by a field that no version of it has."""
    fillers = (wire.field(99, bytes(size - len(request) - lead)) for lead in range(3, 8))
    return next(request + filler for filler in fillers if len(request + filler) == size)


def prefix(length, compressed=0):
    return struct.pack(">BI", compressed, length)


def framed(message, compressed=0):
    return prefix(len(message), compressed) + message


def frame(kind, flags=0, stream=0, payload=b""):
    """Of HTTP/2, made by hand."""
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def connect(daemon):
    opened = socket.create_connection(("127.0.0.1", daemon.grpc_address.split(":")[1]), PATIENCE)
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return opened


@dataclass
class Answer:
    headers: dict = field(default_factory=dict)  # and trailers
    data: bytearray = field(default_factory=bytearray)
    ended: bool = False
    reset: int | None = None

    @property
    def code(self):
        return int(self.headers["grpc-status"])

    @property
    def message(self):
        return unquote(self.headers["grpc-message"])


class Connection(h2.connection.H2Connection):
    def _receive_goaway_frame(self, received):
        """h2 takes any GOAWAY as the end, though calls in flight may go on."""
        event = h2.events.ConnectionTerminated()
        event.error_code, event.last_stream_id = received.error_code, received.last_stream_id
        return [], [event]


class RawClient:
    """Nothing is sent before `flush`, `send` or a wait."""

    def __init__(self, daemon, wrap=lambda opened: opened, window=2**30, greet=True):
        self.socket = wrap(connect(daemon))
        self.h2 = Connection(h2.config.H2Configuration(header_encoding="ascii"))
        self.answers, self.goaways, self.pongs, self.closed = {}, [], 0, False
        self.h2.initiate_connection()
        self.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: window})
        self.h2.increment_flow_control_window(2**30)
        if greet:
            self.sync()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def flush(self):
        if data := self.h2.data_to_send():
            self.socket.sendall(data)

    def open(self, path, headers=None):
        stream = self.h2.get_next_available_stream_id()
        fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "qipfd"}
        fields |= {"content-type": "application/grpc", "te": "trailers", **(headers or {})}
        self.h2.send_headers(stream, list(fields.items()))
        self.answers[stream] = Answer()
        return stream

    def send(self, stream, data, end=True, piece=16384):
        """Stops early if the daemon does not want the rest."""
        answer = self.answers[stream]
        for start in range(0, len(data), piece):
            self.until(
                lambda: (
                    answer.reset is not None or self.h2.local_flow_control_window(stream) >= piece
                ),
            )
            if answer.reset is not None:
                return
            self.h2.send_data(stream, data[start : start + piece])
        if end:
            self.h2.end_stream(stream)
        self.flush()

    def start(self, path, message=b"", headers=None):
        stream = self.open(path, headers)
        self.send(stream, framed(message))
        return stream

    def call(self, path, message=b"", headers=None):
        return self.answer(self.start(path, message, headers))

    def answer(self, stream):
        answer = self.answers[stream]
        self.until(lambda: answer.ended or answer.reset is not None)
        return answer

    def sync(self):
        """Returns once the daemon has read all that was sent."""
        before = self.pongs
        self.h2.ping(bytes(8))
        self.until(lambda: self.pongs > before)

    def until(self, condition):
        while not condition():
            assert not self.closed, self.goaways
            self.flush()
            self.read()

    def until_closed(self):
        """Returns the error codes of the GOAWAYs."""
        while not self.closed:
            self.read()
        return [goaway.error_code for goaway in self.goaways]

    def read(self):
        data = self.socket.recv(1 << 20)
        self.closed = not data
        for event in self.h2.receive_data(data):
            match event:
                case h2.events.ResponseReceived() | h2.events.TrailersReceived():
                    self.answers[event.stream_id].headers.update(event.headers)
                case h2.events.DataReceived():
                    self.answers[event.stream_id].data += event.data
                case h2.events.StreamEnded():
                    self.answers[event.stream_id].ended = True
                case h2.events.StreamReset():
                    self.answers[event.stream_id].reset = event.error_code
                case h2.events.ConnectionTerminated():
                    self.goaways.append(event)
                case h2.events.PingAckReceived():
                    self.pongs += 1
