"""What the examples find around them: a few files, and no network but loopback."""

import ipaddress
import os
import socket
import struct
import zlib


def write_sample_files(folder):
    (folder / "notes.txt").write_text("Buy oat milk.\n")
    (folder / "photo.png").write_bytes(_one_pixel_png())
    (folder / "report.pdf").write_bytes(b"%PDF-1.4\n%%EOF\n")


def _one_pixel_png():
    chunks = [b"IHDR" + struct.pack(">2I5B", 1, 1, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\0"), b"IEND"]
    framed = [
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in chunks
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _is_loopback(host):
    host = os.fsdecode(host)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def allow_only_loopback(monkeypatch):
    """Refuse every other host. The list that is returned names them, in case an example hides the error."""
    strays = []
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host and not _is_loopback(host):
            strays.append(host)
            raise OSError(f"examples must stay on loopback, not reach for {host!r}")

    def checked_look_up(host, *args, **kwargs):
        check(host)
        return look_up(host, *args, **kwargs)

    def checked_connect(self, address):
        if isinstance(address, tuple):
            check(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", checked_look_up)
    monkeypatch.setattr(socket.socket, "connect", checked_connect)
    return strays
