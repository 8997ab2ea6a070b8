"""What generation adds to lm-eval's memory behind a chat server.

    python benchmarks/api_memory.py [--studies 3000 30000] [--side 96]

The server is on the loopback and answers at once. Each run is a process of its own. Memory before
generation is that of the libraries and the records; what is added to it is images and replies.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

BACKEND = "local-chat-completions"
REPLY = json.dumps({"choices": [{"index": 0, "message": {"content": "Clear."}}]}).encode()


class Instant(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)

    def log_message(self, *_: object) -> None:
        pass


def write_manifest(folder: Path, count: int, side: int) -> None:
    """Each study has a path of its own, so no cache can serve two."""
    noise = np.random.default_rng(0).integers(256, size=(side, side), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "film.png")
    with (folder / "studies.jsonl").open("w") as manifest:
        for number in range(count):
            (folder / f"{number}.png").hardlink_to(folder / "film.png")
            study = {"id": str(number), "image": f"{number}.png", "findings": f"Report {number}."}
            print(json.dumps(study), file=manifest)


def measure(address: str) -> None:
    """Prints the megabytes at the start of generation and at its peak, and ends the run there."""
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    from cxr_tasks.harness.generation.runner import Runner
    from cxr_tasks.tasks import definitions

    generate = Runner.replies

    def watched(runner: Runner, requests: list[Any]) -> None:
        process, done = psutil.Process(), threading.Event()
        sizes = [process.memory_info().rss] * 2

        def watch() -> None:
            while not done.wait(0.02):
                sizes[1] = max(sizes[1], process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        replies = generate(runner, requests)
        done.set()
        assert [reply.content for reply in replies] == ["Clear."] * len(requests)
        print(*(size / 1e6 for size in sizes))
        sys.exit()

    Runner.replies = watched
    arguments = {"base_url": address, "model": "instant", "num_concurrent": 4}
    options = {"cxr_manifest": "studies.jsonl", "cxr_score_later": True}
    manager = TaskManager(include_defaults=False, include_path=definitions.FOLDER, metadata=options)
    simple_evaluate(
        BACKEND,
        arguments,
        tasks=["cxr_findings_custom"],
        task_manager=manager,
        apply_chat_template=True,
    )


def row(count: int, side: int, address: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_manifest(Path(folder), count, side)
        command = [sys.executable, str(Path(__file__).resolve()), "--measure", address]
        environment = os.environ | {"CXR_HOME": folder, "no_proxy": "127.0.0.1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    before, peak = map(float, done.stdout.split()[-2:])
    added = peak - before
    return f"{count:8}{before:11.0f}{added:10.0f}{added * 1000 / count:12.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, nargs="+", default=[3000, 30000])
    parser.add_argument("--side", type=int, default=96, help="of each image, in pixels")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(arguments.measure)
    with ThreadingHTTPServer(("127.0.0.1", 0), Instant) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        print(f"{'studies':>8}{'before MB':>11}{'added MB':>10}{'kB a study':>12}")
        for count in arguments.studies:
            print(row(count, arguments.side, address), flush=True)
        server.shutdown()
    return None


if __name__ == "__main__":
    main()
