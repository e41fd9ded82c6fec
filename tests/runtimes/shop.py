"""Calls whose paths are known: `# calls NAME` marks the only lines from which NAME is called."""
import ctypes
import os
import sys
import threading
import time

native = ctypes.CDLL("./libnative.so")


def add_up(count):
    total = 0
    for number in range(count):
        total += number * number % 7
    return total


def größe(number):
    return add_up(20) + number  # calls add_up


def numbers():
    for number in range(50):
        yield add_up(number)  # calls add_up


def called_back():
    return add_up(2000) % 2  # calls add_up


def descend(depth):
    if depth:
        return descend(depth - 1)  # calls descend
    return add_up(1000)  # calls add_up


class Order:
    def __init__(self):
        self.total = add_up(500)  # calls add_up


def short_lived(number):
    """Each piece of code is freed at once, and the next takes its address."""
    name = ("even", "odd")[number % 2]
    space = {}
    exec(compile(f"def {name}(run):\n    run()\n", f"<{name}>", "exec"), space)
    if name == "even":
        space.pop(name)(after_even)  # calls even
    else:
        space.pop(name)(after_odd)  # calls odd


def after_even():
    add_up(1000)  # calls add_up


def after_odd():
    add_up(1000)  # calls add_up


def serve(seconds):
    callback = ctypes.CFUNCTYPE(ctypes.c_int)(called_back)
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        native.native_spin(100000)  # calls native_spin
        native.native_call(callback)  # calls called_back
        sorted(range(100), key=größe)  # calls größe
        sum(numbers())  # calls numbers
        descend(30)  # calls descend
        Order()  # calls __init__
        short_lived(0), short_lived(1)  # calls short_lived


def main(seconds, mode=""):
    if mode in ("wait", "sleep"):
        print("ready", flush=True)
    if mode == "sleep":
        time.sleep(seconds)  # calls clock_nanosleep
    if mode == "workers":
        if not os.fork():
            serve(seconds)  # calls serve
            os._exit(0)
        threading.Thread(target=serve, args=[seconds]).start()
    serve(seconds)  # calls serve
    if mode == "workers":
        os.wait()


main(float(sys.argv[1]), *sys.argv[2:])  # calls main
