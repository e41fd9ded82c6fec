"""A stand-in for a profile store inside a guest, on its loopback."""
STORE_URL = "http://127.0.0.1:4318/cgi-bin/store"
START_STORE = "ip link set lo up; httpd -p 127.0.0.1:4318 -h /store"


def add_store(image, script):
    """A web server for START_STORE, which hands each request to `script`."""
    image.add_packages("libcurl4")
    store = image.root / "store/cgi-bin/store"
    store.parent.mkdir(parents=True)
    store.write_text(f"#!/bin/sh\n{script}\n")
    store.chmod(0o755)
