#!/usr/bin/env python3
"""Packs a log again and again, and is slower than it needs to be. See docs/recipes/."""
import zlib


def make_log(lines: int) -> bytes:
    return "".join(f"GET /item/{n * n % 977} 200 {n % 89} ms\n" for n in range(lines)).encode()


def pack(log: bytes) -> bytes:
    checksum = zlib.crc32(log).to_bytes(4, "big")
    body = zlib.compress(log, level=9)
    return checksum + body


def main() -> None:
    log = make_log(50_000)
    print(sum(len(pack(log)) for _ in range(3)), "bytes")


main()
