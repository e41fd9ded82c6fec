"""Writes a C program of random functions, which takes the place of frames.c and branches.c.

    python3 -m accuracy.generate SEED      (from tests/)
"""
import sys
from random import Random

LAYERS, WIDTH = 4, 6
HEAD = '#include "program.h"\n#include <alloca.h>\n#include <stdarg.h>\n#include <stdlib.h>\n'


def live_values(random: Random, source: str) -> tuple[str, str]:
    """Statements that set some values, and an expression that keeps them all alive."""
    names = [f"v{i}" for i in range(random.choice((0, 1, 2, 5, 9, 14, 24)))]
    mixed = "a"
    for name in reversed(names):
        mixed = f"(({mixed}) {random.choice('+^')} {name}) * 3"
    return "".join(f"long {name} = {source}; " for name in names), mixed


def storage(random: Random, is_leaf: bool) -> str:
    size = random.choice((3, 24, 100, 300, 1100, 2500, 4200, 9000))
    declaration = random.choice((
        "", "", f"volatile char p[{size}];", f"volatile char p[{size}];",
        f"_Alignas({random.choice((32, 64, 256))}) volatile char p[{size}];",
        "volatile char *p = alloca((a & 31) + 8);", "volatile char p[(b & 15) + 3];"))
    use = "p[b & 1] = 1; sink = p[0];" if is_leaf else "fill((char *)p, 2);"
    return declaration and f"{declaration} {use}"


def control(random: Random, work: str) -> str:
    """Wraps a statement that runs once."""
    cases = "".join(f"case {key}: sink = sink * {key + 2} + b; {random.choice(('break;', ''))} "
                    for key in range(random.randrange(5, 9)))
    return random.choice((
        work, work,
        f"for (long i = 0; i < (sink & 0) + 1; i++) {{ {work} }}",
        f"switch (b & 7) {{ {cases} }} {work}",
        f"if (__builtin_expect(a != -5, 0)) {{ {work} }} else b++;",
        f"if (a == -5) abort(); {work}",
        f"double d = (double)a * 1.5, e = (double)b / 3; {work} b += (long)(d * e);"))


def call(random: Random, layer: int, index: int) -> str:
    if layer == LAYERS:
        return "opaque(a + b)"
    name = f"f{layer}_{index}"
    callee = random.choice((name, name, name, f"(*(__typeof__(&{name}) volatile *)&{name}_at)"))
    return f"{callee}(a + 1, b{', 3L, 4L, 5L, 6L, 7L, 8L, 9L' * is_variadic(layer, index)})"


def is_variadic(layer: int, index: int) -> bool:
    return (layer + index) % 7 == 3


def function(random: Random, layer: int, index: int) -> str:
    name, variadic = f"f{layer}_{index}", is_variadic(layer, index)
    is_leaf = layer == LAYERS - 1 and random.random() < 0.8
    values, mixed = live_values(random, "sink" if is_leaf else random.choice(("sink", "opaque(b)")))
    inner = "sink" if is_leaf else call(random, layer + 1, index)
    other = "b" if is_leaf else call(random, LAYERS - random.randrange(2) * (layer < LAYERS - 1),
                                     random.randrange(WIDTH))
    body = [
        random.choice(("", "", "if (b & 1) return a;", "if (b == -7) return sink;")),
        "va_list l; va_start(l, b); a += va_arg(l, long) & 0; va_end(l);" * variadic,
        storage(random, is_leaf), values, control(random, f"a += {inner} & 3;"),
        random.choice((f"return {mixed};", f"return {other} + {mixed};",
                       f"sink = {mixed}; return {other};"))]
    return (f"{random.choice(('static ', ''))}APART long {name}(long a, long b{', ...' * variadic})"
            "\n{\n" + "".join(f"    {line}\n" for line in body if line) + "}\n"
            f"__typeof__(&{name}) {name}_at = {name};\n")


def program(seed: int) -> str:
    random = Random(seed)
    parts = [HEAD, *(function(random, layer, index)
                     for layer in reversed(range(LAYERS)) for index in range(WIDTH))]
    parts.append(f"_Noreturn void give_up(jmp_buf escape, long a)\n{{\n    long b = 2; "
                 f"{storage(random, False)}\n    sink = {call(random, LAYERS - 1, 0)};\n"
                 "    longjmp(escape, 1);\n}\n")
    for name, indexes in (("frames", range(0, WIDTH, 2)), ("branches", range(1, WIDTH, 2))):
        calls = " + ".join(call(random, 0, index) for index in indexes)
        parts.append(f"void run_{name}(long a)\n{{\n    long b = a + 1;\n    sink = {calls};\n}}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    print(program(int(sys.argv[1])), end="")
