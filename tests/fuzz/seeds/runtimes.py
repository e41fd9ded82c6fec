"""For each runtime, a tiny process with just the structures that one stack leads to."""
import re
import struct

from support.program import ROOT

BASE, SIZE, BINARY, STACK = 0x10000, 0x4000, 0x13c00, 0x13d00
ENTER, NOP, CALL, LEAVE = b"\x55\x48\x89\xe5", b"\x90", b"\xe8\0\0\0\0", b"\xc9\xc3"


def number(value, size=8):
    return (value % (1 << 8 * size)).to_bytes(size, "little")


class Process:
    def __init__(self):
        self.memory, self.used, self.exports = bytearray(SIZE), BASE + 64, b""

    def put(self, address, fields):
        """Each field, by its offset, is bytes or a word."""
        for offset, value in fields.items():
            value = number(value) if isinstance(value, int) else value
            start = address - BASE + offset
            self.memory[start:start + len(value)] = value
        return address

    def new(self, fields, size=0, alignment=8):
        address = self.used + -self.used % alignment
        self.used = address + max([size] + [at + (8 if isinstance(value, int) else len(value))
                                            for at, value in fields.items()])
        return self.put(address, fields)

    def text(self, text):
        return self.new({0: text.encode() + b"\0"}, alignment=1)

    def export(self, name, value=b"\0", address=None, size=None):
        address = address or self.new({0: value})
        self.exports += name.encode() + b"\0" + struct.pack("<HH", address - BASE,
                                                            size or len(value))
        return address

    def seed(self, runtime, pc, fp=STACK):
        stretches = re.finditer(rb"(?s)[^\0](?:\0{0,3}[^\0]){0,60}", self.memory)
        return (struct.pack("<BHHH", runtime, pc - BASE, fp - BASE, 100) + self.exports + b"\0" +
                b"".join(struct.pack("<HB", at.start(), len(at[0])) + at[0] for at in stretches))


def cpython(minor):
    process = Process()
    process.export("_PyEval_EvalFrameDefault", address=BINARY, size=64)
    code_type = process.export("PyCode_Type")
    if minor < 11:
        process.export("PyIter_Send" if minor == 10 else "PyFrame_GetBack")
    else:
        process.export("Py_Version", number(3 << 24 | minor << 16 | 0xf0))
    name = process.new({16: 1, 24: 77, 32: 0x64, 40 if minor >= 12 else 48: b"f"})
    lines = process.new({16: 4, 32: b"\x04\x01\x04\x01" if minor < 11 else b"\xd8\x00\xe8\x02"})
    if minor < 11:
        code = process.new({0: 1, 8: code_type, 40: 1, 104: name, 112: name, 120: lines})
        frame = process.new({32: code, 80: -1, 96: 1, 104: 2, 116: b"\1"})
        thread = process.new({24: frame, 48: STACK + 0x90, 176: BASE + SIZE})
        interpreter = process.new({8: thread})
    else:
        code = process.new({0: 1, 8: code_type, 68 if minor >= 12 else 72: 1, 112: name, 120: name,
                            128: name, 136: lines})
        mark = process.put(STACK + 0xa0, {70: b"\3"}) if minor >= 12 else 0
        frame = process.new({0: code, 8: mark, 32: code, 56: code + 194, 67: b"\xff\1"}, size=80)
        c_frame = process.put(STACK + 0x88, {0 if minor >= 12 else 8: frame})
        thread = process.new({56: c_frame if minor < 13 else frame,
                              136 if minor >= 12 else 152: BASE + SIZE})
        interpreter = process.new({16: thread, 72: thread})
    runtime = {32: interpreter, 40: interpreter}
    if minor == 13:  # it describes the layout of 3.12
        table = {1: 3 << 24 | 13 << 16, 5: 600, 9: 72, 21: 8, 23: 56, 24: 136, 29: 8, 31: 56,
                 33: 70, 35: 112, 36: 120, 37: 128, 38: 136, 39: 68, 43: 192, 45: 8, 65: 16,
                 66: 32, 69: 16, 70: 40}
        runtime = {0: b"xdebugpy", 600: interpreter, **{8 * at: it for at, it in table.items()}}
    process.export("_PyRuntime", address=process.new(runtime), size=608)
    return process.seed(0, BINARY + 8)


class HotSpot(Process):
    """Describes a layout of its own making: every field is a word."""
    STATIC = {"VERSION", "HEAPS", "CALL_STUB_RETURN", "FLAGS", "FLAG_COUNT"}
    NEWER = {"BLOB_CODE_OFFSET", "BLOB_MUTABLE_DATA", "NMETHOD_IMMUTABLE_DATA"}
    FAMILIES = {"NMETHOD": "BLOB", "CONSTANT": "PART"}

    def __init__(self):
        super().__init__()
        source = (ROOT / "src/runtime/hotspot/layout.c").read_text()
        rows = {fact: (owner, field) for fact, owner, field in
                re.findall(r'{US_JVM_(\w+), "(.*?)", "(.*?)"}', source) if fact not in self.NEWER}
        self.at, ends, fields, types = {}, {}, [], []
        for fact, (owner, field) in rows.items():
            family = fact.removeprefix("SIZEOF_").split("_")[0]
            family = self.FAMILIES.get(family, family)
            if not field:
                self.at[fact] = ends[family]
                types += [self.text(owner), ends[family]]
                continue
            start = ends.get(family, 0 if family in ("SPACE", "PC") else 8)
            self.at[fact] = self.new({0: 0}) if fact in self.STATIC else start
            ends[family] = start + (16 if fact in ("HEAP_MEMORY", "HEAP_SEGMENT_MAP") else 8)
            fields += [self.text(owner), self.text(field), 0,
                       *((0, self.at[fact]) if fact in self.STATIC else (start, 0))]
        tables = [self.new({0: b"".join(map(number, table + [0]))}) for table in (fields, types)]
        for name, value in zip(re.findall(r'"(gHotSpotVM\w+)"', source),
                               (tables[0], 40, 0, 8, 16, 24, 32, tables[1], 16, 0, 8)):
            self.export(name, number(value))

    def fields(self, **values):
        return {self.at[fact]: value for fact, value in values.items()}


def hotspot(interpreted):
    jvm = HotSpot()
    symbols = [jvm.new(jvm.fields(SYMBOL_LENGTH=len(text), SYMBOL_TEXT=text))
               for text in (b"a/B$$Lambda+0x1", b"f", b"()V")]
    pool = jvm.new({**jvm.fields(POOL_CLASS=jvm.new(jvm.fields(CLASS_NAME=symbols[0])),
                                 POOL_LENGTH=3, POOL_SOURCE_FILE=1),
                    jvm.at["SIZEOF_POOL"]: b"".join(map(number, symbols))})
    bytecodes = jvm.at["SIZEOF_CONSTANT_PART"]
    part = jvm.new({**jvm.fields(CONSTANT_PART_POOL=pool, CONSTANT_PART_WORDS=bytecodes // 8 + 2,
                                 CONSTANT_PART_FLAGS=1, CONSTANT_PART_CODE_SIZE=4,
                                 CONSTANT_PART_NAME=1, CONSTANT_PART_SIGNATURE=2),
                    bytecodes + 4: b"\x03\x09\xff\x02\x02\0"})
    method = jvm.new(jvm.fields(METHOD_CONSTANT_PART=part))
    names = [jvm.text(name) for name in ("Interpreter", "nmethod", "stubs")]
    heap = jvm.new({}, size=3 * 512, alignment=512)
    codes = []
    for index, name in enumerate(names):
        jvm.put(heap + 512 * index, jvm.fields(BLOCK_USED=1))
        blob = heap + 512 * index + jvm.at["SIZEOF_BLOCK"]
        codes.append(blob + 256)
        jvm.put(blob, {**jvm.fields(
            BLOB_NAME=name, BLOB_FRAME_SIZE=2 * (index == 1), BLOB_FRAME_COMPLETE=4, BLOB_DATA=320,
            BLOB_CODE_ADDRESS=blob + 256, NMETHOD_METHOD=method, NMETHOD_STUBS=300, NMETHOD_PCS=320,
            NMETHOD_DEPENDENCIES=336, NMETHOD_SCOPES_ADDRESS=blob + 336, NMETHOD_METADATA=360),
            256: ENTER + NOP * 8 + CALL + LEAVE, 320: 17, 328: 4, 336: b"\0\0\1\1\1\1\2",
            360: method})
    memory, segments = jvm.at["HEAP_MEMORY"], jvm.at["HEAP_SEGMENT_MAP"]
    described = jvm.new({memory: heap, memory + 8: heap + 3 * 512,
                         segments: jvm.new({0: b"\0\1" * 3}), **jvm.fields(HEAP_SEGMENT_SHIFT=8)})
    heaps = jvm.new(jvm.fields(ARRAY_LENGTH=1, ARRAY_DATA=jvm.new({0: described})))
    flag = jvm.new(jvm.fields(FLAG_NAME=jvm.text("DebugNonSafepoints"),
                              FLAG_VALUE=jvm.new({0: 1 - interpreted})))
    jvm.put(0, jvm.fields(VERSION=17, HEAPS=heaps, CALL_STUB_RETURN=codes[2] + 17, FLAGS=flag,
                          FLAG_COUNT=1))
    frame = STACK + (80 if interpreted else 0)
    if interpreted:
        jvm.put(frame, {-8: frame + 16, -24: method, -64: part + bytecodes + 1})
    jvm.put(frame, {0: frame + 32, 8: codes[1] + 17, 16: frame + 32, 24: codes[2] + 17,
                    40: BINARY + 8})
    return jvm.seed(1, codes[0 if interpreted else 1] + 6, frame)


V8_CONSTANTS = dict(
    HeapObjectTag=1, TaggedSize=8, off_fp_context=-8, off_fp_function=-16,
    off_fp_bytecode_array=-32, off_fp_bytecode_offset=-40, InterpreterBytecodeArrayRegister=12,
    InterpreterBytecodeOffsetRegister=9, class_Map__instance_type__=12,
    class_JSFunction__shared__=32, class_SharedFunctionInfo__name_or_scope_info__=24,
    scopeinfo_idx_first_vars=5, scopeinfo_idx_ncontextlocals=2, class_Script__name__=16,
    class_Script__source__=8, class_BytecodeArray__data__=64,
    class_InstructionStream__instruction_start__=32, CodeKindBaseline=10, CodeKindFieldMask=15,
    DeoptimizationDataLiteralArrayIndex=3, DeoptimizationDataInliningPositionsIndex=8,
    DeoptimizationDataOptimizationIdIndex=6,
    FirstNonstringType=128, type_SharedFunctionInfo__=130, type_ScopeInfo__=131, type_Script__=132,
    type_BytecodeArray__=133, type_Code__=134, type_InstructionStream__=135)


def v8(kind):
    """The interpreter, called by baseline (10), Maglev (11) or TurboFan (12) code."""
    node = Process()
    for name, value in V8_CONSTANTS.items():
        node.export("v8dbg_" + name, number(value, 4))
    for name, value in (("6major_E", 13), ("6minor_E", 6)):
        node.export("_ZN2v88internal7Version" + name, number(value, 4))
    for name, value in (("23CurrentEmbeddedBlobCode", BINARY),
                        ("27CurrentEmbeddedBlobCodeSize", 64)):
        node.export(f"_ZN2v88internal7Isolate{name}Ev",
                    b"\x48\x8b\x05\1\0\0\0\xc3" + number(value))
    node.export("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", b"\1" * 9)

    def make(instance_type, fields, **options):
        return 1 + node.new({0: 1 + node.new({0: 1, 12: instance_type}), **fields}, **options)

    def string(text):
        return make(8, {12: number(len(text), 4), 16: text})

    def array(items):
        return make(140, {8: (max(items) + 1) << 32, **{16 + 8 * i: it for i, it in items.items()}})

    def byte_array(data):
        return make(141, {8: len(data) << 32, 16: data})

    source = make(1, {12: number(6, 4), 16: string(b"a\r\n"), 24: string(b"b\nc")})
    script = make(132, {8: source, 16: string(b"file:///a%20b"), 64: 0})
    bytecode = make(133, {8: 4 << 32, 24: byte_array(b"\0\4\4\x08"), 64: b"\2\2\2\2"})
    scope = make(131, {8: 1 << 12, 48: string(b"f"), 56: 0})
    shared = make(130, {8: bytecode, 24: scope, 40: script})
    closure = make(142, {32: shared})
    data = array({0: byte_array(bytes([14, 0, 1, 1, 1, 2, 0, 0, 0, 37])), 2: array({0: bytecode}),
                  3: array({0: shared}), 7: make(143, {8: shared}), 8: byte_array(number(4, 16)),
                  14: 0})
    code = make(134, {8: bytecode if kind == 10 else data, 52: kind | 32 << 32,
                      16: byte_array(b"\4\4\x10" if kind == 10 else b"\2\x88\x80\x80\x80\x10")})
    safepoints = struct.pack("<3I", 0, 1, 1 | 1 << 4 | 1 << 7) + bytes(4 * (kind == 11)) + b"\x11\1"
    instructions = make(135, {8: code, 32: ENTER + NOP * 8 + CALL + LEAVE, 64: safepoints},
                        alignment=32)
    node.put(code - 1, {32: instructions, 40: instructions + 31})
    node.put(BINARY, {0: NOP * 16 + CALL + LEAVE})
    for frame, caller in ((STACK + 48, instructions + 48), (STACK + 112, BINARY + 100)):
        node.put(frame, {0: frame + 64, 8: caller, -8: 1, -16: closure, -32: bytecode,
                         -40: 64 << 32})
    return node.seed(2, BINARY + 8, STACK + 48)


def seeds():
    yield from map(cpython, range(9, 14))
    yield from map(hotspot, (0, 1))
    yield from map(v8, (10, 11, 12))
