"""The real pip, imported once and forked for each run. Importing it is most of a run's time.

`serve SOCKET` waits for runs, and `run SOCKET ARGUMENT...` stands in for `python -m pip`.
"""

import json
import os
import socket
import sys


def serve(address):
    import socketserver
    import tempfile

    import pip._internal.commands.download
    import pip._internal.resolution.resolvelib.resolver  # noqa: F401
    from pip._internal.cli.main import main

    class OnePipRun(socketserver.StreamRequestHandler):
        def handle(self):
            _, (stdout, stderr), *_ = socket.recv_fds(self.request, 1, 2)
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            arguments, variables, folder = json.loads(self.rfile.readline())
            os.environ.clear()
            os.environ.update(variables)
            os.chdir(folder)
            tempfile.tempdir = None  # so that TMPDIR is read again
            status = main(arguments)
            sys.stdout.flush()
            self.wfile.write(bytes([status]))

    class PipServer(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        pass

    with PipServer(address, OnePipRun) as server:
        print("ready", flush=True)
        server.serve_forever()


def run(address, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [1, 2])
        server.sendall(json.dumps([arguments, dict(os.environ), os.getcwd()]).encode() + b"\n")
        (status,) = server.recv(1)
    sys.exit(status)


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
