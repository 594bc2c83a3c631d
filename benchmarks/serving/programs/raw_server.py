"""Takes and returns as many bytes as it is told, in one reused buffer. Usage: PORT"""

import socket
import socketserver
import struct
import sys


class Mover(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        buffer = bytearray()
        while header := self.request.recv(16, socket.MSG_WAITALL):
            incoming, outgoing = struct.unpack("qq", header)
            if len(buffer) < max(incoming, outgoing):
                buffer = bytearray(max(incoming, outgoing))
            self.request.recv_into(buffer, incoming, socket.MSG_WAITALL)
            self.request.sendall(memoryview(buffer)[:outgoing])


if __name__ == "__main__":
    socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Mover).serve_forever()
