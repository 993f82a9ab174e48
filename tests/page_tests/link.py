"""A relay on loopback between the browser and the server, which can stall or lose their connections."""

import socket
import socketserver
import threading
from contextlib import suppress


class Link(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.target = ("127.0.0.1", int(url.rsplit(":")[-1]))
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.flowing, self.is_down, self.sockets = threading.Event(), False, []
        self.restore()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def stall_at(self, marker, count=1):
        """Holds the server's answers back once `marker` has come `count` times."""
        self.marker, self.count = marker, count

    def restore(self):
        self.stall_at(None)
        self.is_down = False
        self.flowing.set()

    def cut(self):
        self.is_down = True
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def __exit__(self, *_):
        self.cut()
        self.shutdown()
        self.server_close()

    def finish_request(self, browser, _):
        if self.is_down:
            return
        with socket.create_connection(self.target) as server:
            self.sockets += [browser, server]
            threading.Thread(target=self.relay, args=[browser, server, False], daemon=True).start()
            self.relay(server, browser, True)

    def relay(self, source, sink, is_answer):
        with suppress(OSError):
            while data := source.recv(1024):
                if is_answer and self.marker and self.marker in data:
                    self.count -= data.count(self.marker)
                    if self.count <= 0:
                        self.marker = None
                        self.flowing.clear()
                        self.flowing.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
