"""Loads `sensevox serve`: one client's latency, many clients' throughput, and memory over time.

    python3 benches/serve.py target/release/sensevox -m standin-full-q8.gguf --vad fsmn-vad.gguf

Options that it does not know go to the server. It prints JSON, checks the text of every answer, and needs Linux.
"""

import argparse
import json
import os
import socket
import statistics
import struct
import subprocess
import threading
import time
import wave
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

CLIP = Path(__file__).parent.parent / "tests/data/cases/a.wav"
TEXT = "Hello world, please open the kitchen window."
SECONDS = 5
BYTES_PER_SECOND = 32_000
# Python runs one thread at a time in a process, so the clients are spread over several.
CLIENT_PROCESSES = 4
MEMORY_SAMPLES = 10


def samples() -> bytes:
    with wave.open(str(CLIP)) as clip:
        return bytes(clip.readframes(clip.getnframes())).ljust(SECONDS * BYTES_PER_SECOND, b"\0")


def request() -> bytes:
    with wave.open(file := BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(samples())
    part = b'--boundary\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
    body = part + file.getvalue() + b"\r\n--boundary--\r\n"
    head = "POST /v1/audio/transcriptions HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Type: multipart/form-data; boundary=boundary\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def client(port: int, count: int) -> list[float]:
    """Sends the clip `count` times over one connection, and gives each latency."""
    message, latencies = request(), []
    with connect(port) as connection, connection.makefile("rb") as answers:
        for _ in range(count):
            started = time.perf_counter()
            connection.sendall(message)
            head = list(iter(lambda: answers.readline().strip(), b""))
            length = next(int(line.split(b":")[1]) for line in head if line.startswith(b"content-length"))
            answer = json.loads(answers.read(length))
            latencies.append(time.perf_counter() - started)
            if answer != {"text": TEXT}:
                raise RuntimeError(f"a wrong answer: {answer}")
    return latencies


def crowd(port: int, counts: list[int]) -> tuple[list[float], float]:
    """A client for each count. Also gives the CPU time that they took."""
    started = time.process_time()
    with ThreadPoolExecutor(len(counts)) as threads:
        latencies = [latency for each in threads.map(client, [port] * len(counts), counts) for latency in each]
    return latencies, time.process_time() - started


def spread(latencies: list[float]) -> dict[str, float]:
    slow = statistics.quantiles(latencies, n=100)[-1]
    return {"median_ms": round(statistics.median(latencies) * 1000, 2), "p99_ms": round(slow * 1000, 2)}


def resident_mb(pid: int) -> float:
    return round(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6, 1)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def load(port: int, pid: int, clients: int, requests: int) -> dict[str, object]:
    def shares(total: int) -> list[list[int]]:
        counts = [len(range(index, total, clients)) for index in range(clients)]
        return [counts[first::CLIENT_PROCESSES] for first in range(min(clients, CLIENT_PROCESSES))]

    latencies, memory, elapsed, client_cpu = [], [], 0.0, 0.0
    with ProcessPoolExecutor(CLIENT_PROCESSES) as processes:
        list(processes.map(crowd, [port] * CLIENT_PROCESSES, shares(2 * clients)))
        server_cpu = cpu_seconds(pid)
        for _ in range(MEMORY_SAMPLES):
            started = time.perf_counter()
            for some, cpu in processes.map(crowd, [port] * CLIENT_PROCESSES, shares(requests // MEMORY_SAMPLES)):
                latencies += some
                client_cpu += cpu
            elapsed += time.perf_counter() - started
            memory.append(resident_mb(pid))
    return {
        "clients": clients,
        "requests": len(latencies),
        "realtime": round(len(latencies) * SECONDS / elapsed),
        **spread(latencies),
        "server_cores": round((cpu_seconds(pid) - server_cpu) / elapsed, 2),
        "client_cores": round(client_cpu / elapsed, 2),
        "resident_mb_after_each_tenth": memory,
    }


def live(port: int, pid: int, hours: float) -> dict[str, object]:
    """One WebSocket, which gets the clip and a pause over and over, as fast as it answers."""
    audio = samples() + bytes(BYTES_PER_SECOND)
    # A binary frame, with a mask of zeros.
    frame = struct.pack("!BBQI", 0x82, 0xFF, len(audio), 0) + audio
    turns, memory = max(1, round(hours * 3600 / (SECONDS + 1) / MEMORY_SAMPLES)), []
    with connect(port) as connection, connection.makefile("rb") as events:
        connection.sendall(
            b"GET /v1/realtime?intent=transcription HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\n"
            b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        while events.readline().strip():
            pass
        for _ in range(MEMORY_SAMPLES):
            for _ in range(turns):
                connection.sendall(frame)
                event = {"type": ""}
                while not event["type"].endswith(".completed"):
                    length = events.read(2)[1]
                    event = json.loads(events.read(length if length < 126 else int.from_bytes(events.read(2), "big")))
                if event["transcript"] != TEXT:
                    raise RuntimeError(f"a wrong answer: {event}")
            memory.append(resident_mb(pid))
    return {"hours": hours, "turns": turns * MEMORY_SAMPLES, "resident_mb_after_each_tenth": memory}


@contextmanager
def serving(executable: str, options: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Starts a server, and gives its port, its process id and its growing log."""
    command = [executable, "serve", "--port", "0", *options]
    environment = {name: value for name, value in os.environ.items() if name != "SENSEVOX_API_KEY"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stderr
            log = [server.stderr.readline()]
            while log[-1] and not log[-1].startswith("listening on"):
                log.append(server.stderr.readline())
            if not log[-1]:
                raise SystemExit("".join(log))
            port = int(log[-1].rsplit(":", 1)[1])
            threading.Thread(target=log.extend, args=(server.stderr,), daemon=True).start()
            yield port, server.pid, log
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable")
    parser.add_argument("--lone-requests", type=int, default=200, help="from one client, for the latency")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=10_000, help="from all the clients together")
    parser.add_argument("--live-hours", type=float, default=0, help="of audio to send over one WebSocket")
    args, server_args = parser.parse_known_args()

    with serving(args.executable, server_args) as (port, pid, log):
        client(port, 10)
        print(json.dumps({"clients": 1, **spread(client(port, args.lone_requests))}), flush=True)
        print(json.dumps(load(port, pid, args.clients, args.requests)), flush=True)
        if args.live_hours:
            print(json.dumps(live(port, pid, args.live_hours)), flush=True)
        print(json.dumps({"log": [line.strip() for line in log if "backend" in line or "warning:" in line]}))


if __name__ == "__main__":
    main()
