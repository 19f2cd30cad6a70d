"""Loads the libraries once, for the hundreds of short processes of the workflow's tests.

`python -m snakemake` and each job hand their arguments, folder, environment and streams to a
server, which runs the module in a fork of itself. The server has loaded none of gemm_ladder, so
each process still imports that afresh. Signals do not reach the fork.
"""

import marshal
import os
import socket
import sys

LIBRARIES = (
    *("snakemake.cli", "snakemake.report", "smart_open"),
    *("cuda.bindings.nvrtc", "jinja2.sandbox", "platformdirs", "seaborn"),
)
STREAMS = (0, 1, 2)


def hand_over(address):
    """Ends this process as the fork ends."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], STREAMS)
        server.sendall(marshal.dumps((sys.orig_argv, os.path.realpath("."), dict(os.environ))))
        server.shutdown(socket.SHUT_WR)
        os._exit(int(server.recv(16)))


def run_module(streams, words, folder, environment):
    import runpy

    from sitecustomize import put_in_fakes

    for theirs, ours in zip(streams, STREAMS, strict=True):
        os.dup2(theirs, ours)
    sys.stdin = os.fdopen(0)  # multiprocessing has put another in its place
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.orig_argv, sys.argv, sys.path[0] = words, words[2:], folder
    put_in_fakes()
    runpy.run_module(words[2], run_name="__main__", alter_sys=True)


def serve():
    """Listens on standard input until its parent ends. No client waits for these imports."""
    import importlib
    import multiprocessing
    import socketserver

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            _, streams, *_ = socket.recv_fds(self.request, 1, len(STREAMS))
            call = (streams, *marshal.loads(self.rfile.read()))
            fork = multiprocessing.get_context("fork").Process(target=run_module, args=call)
            fork.start()
            fork.join()
            self.wfile.write(b"%d" % fork.exitcode)

    parent = os.getppid()
    for name in LIBRARIES:
        importlib.import_module(name)
    server = socketserver.ForkingTCPServer(None, Handler, bind_and_activate=False)
    server.socket, server.timeout = socket.socket(fileno=0), 1
    while os.getppid() == parent:
        server.handle_request()
        server.collect_children()


if __name__ == "__main__":
    serve()
