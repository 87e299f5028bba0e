"""Requests to POST /predict on loopback: as many as it can take, or at a steady rate."""

import asyncio
import re
import socket
import subprocess
import time

import orjson

CONNECTIONS = 32


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def saturate(url, workload, seconds):
    """Requests per second, by wrk."""
    script = workload.folder / "predict.lua"
    script.write_text(
        'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
        f"wrk.body = [==[{orjson.dumps({'x': workload.record()}).decode()}]==]\n"
    )
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, f"{url}/predict"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"some requests failed:\n{report}")
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


async def steady(port, workload, rate, seconds, stop):
    """Latencies, until `stop()`. Each counts from when its request was due, so a stall cannot hide."""
    body = orjson.dumps({"x": workload.record()})
    head = f"POST /predict HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CONNECTIONS)]
    start, turns, latencies = time.perf_counter(), iter(range(int(rate * seconds))), []

    async def client(reader, writer):
        for turn in turns:
            due = start + turn / rate
            await asyncio.sleep(due - time.perf_counter())
            if stop():
                break
            # The loop's timers are coarse, and may wake a little early.
            sent = min(due, time.perf_counter())
            writer.write(request)
            reply = await reader.readuntil(b"\r\n\r\n")
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"a request failed: {reply}")
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", reply)[1]))
            latencies.append(time.perf_counter() - sent)
        writer.close()

    await asyncio.gather(*(client(*connection) for connection in connections))
    return latencies
