"""A stand-in for a profile store on loopback, and a reader of what is sent to it."""
import collections
import gzip
import http.server
import threading
import time
import urllib.parse
from dataclasses import dataclass


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def fields(data):
    """A protocol buffer, as the list of values of each field number."""
    result = collections.defaultdict(list)
    rest = iter(data)
    for key in varints(rest):
        if key & 7 == 0:
            result[key >> 3].append(next(varints(rest)))
        else:
            size = 8 if key & 7 == 1 else next(varints(rest))
            result[key >> 3].append(bytes(next(rest) for _ in range(size)))
    return result


def one(message, number, default=0):
    return message[number][0] if message[number] else default


@dataclass
class Sample:
    stack: tuple  # function names, outermost first
    lines: tuple
    count: int
    nanoseconds: int
    labels: dict
    start: int


def any_value(data):
    value = fields(data)
    return value[1][0].decode() if value[1] else value[3][0]


def otlp_samples(body, attributes_field=2, values_field=4):
    """Of CPU profiles. The defaults are the field numbers since version 1.10."""
    data = fields(body)
    tables = fields(data[2][0])
    assert all(tables[number][0] == b"" for number in (1, 2, 3, 5, 6, 7))
    text = [string.decode() for string in tables[5]]

    def lines(stack):
        return [(text[one(fields(tables[3][line[1][0]]), 1)], one(line, 2))
                for location in varints(one(fields(tables[7][stack]), 1, b""))
                for line in map(fields, fields(tables[2][location])[3])][::-1]

    for resource in map(fields, data[1]):
        labels = {pair[1][0].decode(): any_value(pair[2][0])
                  for pair in map(fields, fields(resource[1][0])[1])}
        for profile in map(fields, fields(resource[2][0])[2]):
            types = [text[fields(profile[kind][0])[part][0]] for kind in (1, 5) for part in (1, 2)]
            assert types == ["samples", "count", "cpu", "nanoseconds"], types
            for sample in map(fields, profile[2]):
                pairs = [fields(tables[6][i]) for i in varints(sample[attributes_field][0])]
                [count] = varints(sample[values_field][0])
                yield Sample(*zip(*lines(sample[1][0])), count, count * profile[6][0],
                             {**labels, **{text[p[1][0]]: any_value(p[2][0]) for p in pairs}},
                             int.from_bytes(profile[3][0], "little"))


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float
    status: int


class Store(http.server.ThreadingHTTPServer):
    """`answer` gives the status, headers and body for each request."""

    def __init__(self, answer=lambda: (200, {}, b""), tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent may hang up."""

    def samples(self, *field_numbers):
        return [sample for request in self.requests if request.status == 200
                for sample in otlp_samples(request.body, *field_numbers)]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, answer = self.server.answer()
        url = urllib.parse.urlsplit(self.path)
        self.server.requests.append(Request(url.path, dict(urllib.parse.parse_qsl(url.query)),
                                            dict(self.headers), body, time.monotonic(), status))
        self.send_response(status)
        for name, value in {"Content-Length": len(answer), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
