"""Takes Ollama's place on PATH, and logs how it is run. The real one is in the live tests."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

action = sys.argv[1]
with open(os.environ["STAND_IN_LOG"], "a") as log:
    settings = {name: value for name, value in os.environ.items() if name.startswith(("OLLAMA_", "HOME"))}
    print(json.dumps({"action": action, **settings}), file=log)
if action == os.environ.get("STAND_IN_FAILS"):
    sys.exit("Error: out of memory")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


if action == "--version":
    print(f"Warning: client version is {os.environ.get('STAND_IN_VERSION', '0.24.0')}")
elif action == "serve":
    host, port = os.environ["OLLAMA_HOST"].split(":")
    server = HTTPServer((host, int(port)), Handler)
    # Like the real one it has a child. The port stays open for as long as either lives.
    subprocess.Popen(["/bin/sleep", "600"], pass_fds=[server.fileno()])
    server.serve_forever()
