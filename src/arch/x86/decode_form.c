/* The length and the fields of any x86 instruction. */
#include "arch/x86/decode_form.h"

enum { MAX_LENGTH = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, REX = 0x40, REX2 = 0xd5 };
enum { OPCODE_JMPABS = 0xa1 };

/* What follows each opcode:
 *   .  nothing        b  imm8      z  imm16 or imm32      v  imm16, imm32 or imm64
 *   m  ModRM          B  and imm8  Z  and imm16 or imm32  g  and an immediate if it is `test`
 *   w  imm16          j  rel32     o  an address          e  imm16 and imm8
 *   W  ModRM, imm16   D  ModRM, imm32                     x  undefined, far, or privileged */
static const char plain_operands[] = "mmmmbz..mmmmbz.x"
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbzx.mmmmbzx."
                                     "mmmmbzx.mmmmbzx."
                                     "................"
                                     "................"
                                     "..mmxxxxzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZBBmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.mmBZe.xx.b.x"
                                     "mmmmbbx.mmmmmmmm"
                                     "bbbbbbbbjjxb...."
                                     "xxxx..gg......mm";

static const char escaped_operands[] = "mmmmx.xxxxx.xm.B"
                                       "mmmmmmmmmmmmmmmm"
                                       "xxxxxxxxmmmmmmmm"
                                       "x.x..xxxxxxxxxxx"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "BBBBmmm.mmmmmmmm"
                                       "jjjjjjjjjjjjjjjj"
                                       "mmmmmmmmmmmmmmmm"
                                       "...mBmmm..xmBmmm"
                                       "mmmmmmmmmmBmmmmm"
                                       "mmBmBBBm........"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm";

static bool dropped_in_64_bit_mode(uint8_t opcode)
{
    static const uint8_t dropped[] = {0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f,
                                      0x37, 0x3f, 0x60, 0x61, 0x82, 0xce, 0xd4, REX2};
    return memchr(dropped, opcode, sizeof dropped) != NULL;
}

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct us_cursor *cursor, struct x86_form *form)
{
    for (;;) {
        uint8_t byte = us_read_u8(cursor);
        if (form->word == 8 && (byte & 0xf0) == REX) {
            form->rex = byte;
            continue;
        }
        if (byte == 0x66)
            form->narrow_operand = true;
        else if (byte == 0x67)
            form->narrow_address = true;
        else if (byte == 0x64 || byte == 0x65)
            form->thread_segment = true;
        else if (byte == 0xf2 || byte == 0xf3)
            form->repeat = byte;
        else if (byte != 0xf0 && (byte & 0xe7) != 0x26)
            return byte;
        form->rex = 0; /* it counts only directly before the opcode */
    }
}

/* These bytes are also older instructions, whose ModRM cannot look like a prefix's payload. */
static bool starts_vector(const struct x86_form *form, uint8_t byte, struct us_cursor ahead)
{
    if (byte == 0x8f)
        return (us_read_u8(&ahead) & 0x1f) >= X86_MAP_XOP8;
    return (byte == 0xc4 || byte == 0xc5 || byte == 0x62) &&
           (form->word == 8 || us_read_u8(&ahead) >= 0xc0);
}

/* `first` and `second` are the bytes of its payload that have been read. */
static void read_evex_rest(struct us_cursor *cursor, unsigned first, unsigned second,
                           struct x86_form *form)
{
    unsigned third = us_read_u8(cursor);
    if (form->word != 8)
        return;
    form->upper =
        (uint8_t)((first & 0x10 ? 0 : REX_R) | (second & 4 ? 0 : REX_X) | (first & 8 ? REX_B : 0));
    form->vvvv |= third & 8 ? 0 : 16;
    if (form->map == X86_MAP_APX) {
        form->narrow_operand = (second & 3) == 1;
        form->new_destination = third & 0x10;
        form->no_flags = third & 4;
    }
}

static void read_vector_prefix(struct us_cursor *cursor, uint8_t byte, struct x86_form *form)
{
    static const uint8_t repeats[4] = {0, 0, 0xf3, 0xf2};
    unsigned first = us_read_u8(cursor), last = first;
    unsigned extensions = ~first >> 5 & 7;
    if (byte == 0xc5) {
        form->map = X86_MAP_0F;
        extensions &= REX_R;
    } else {
        form->map = (uint8_t)(first & (byte == 0x62 ? 0x07 : 0x1f));
        last = us_read_u8(cursor);
        extensions |= last >> 4 & REX_W;
    }
    if (form->map == X86_MAP_PLAIN || (byte == 0x8f) != (form->map >= X86_MAP_XOP8) ||
        (form->map == X86_MAP_APX && (byte != 0x62 || form->word != 8)))
        us_cursor_fail(cursor);
    form->vector = true;
    form->rex = form->word == 8 ? (uint8_t)(REX | extensions) : 0;
    form->vvvv = (uint8_t)(~last >> 3 & (form->word == 8 ? 15 : 7));
    form->repeat = repeats[last & 3];
    if (byte == 0x62)
        read_evex_rest(cursor, first, last, form);
}

static void read_rex2(struct us_cursor *cursor, struct x86_form *form)
{
    unsigned payload = us_read_u8(cursor);
    form->rex2 = true;
    form->rex = (uint8_t)(REX | (payload & 15));
    form->upper = payload >> 4 & 7;
    form->map = payload >> 7 ? X86_MAP_0F : X86_MAP_PLAIN;
}

static void read_opcode(struct us_cursor *cursor, struct x86_form *form)
{
    uint8_t byte = read_prefixes(cursor, form);
    if (starts_vector(form, byte, *cursor)) {
        read_vector_prefix(cursor, byte, form);
        byte = us_read_u8(cursor);
    } else if (byte == REX2 && form->word == 8) {
        read_rex2(cursor, form);
        byte = us_read_u8(cursor);
    } else if (byte == 0x0f) {
        form->map = X86_MAP_0F;
        byte = us_read_u8(cursor);
        if (byte == 0x38 || byte == 0x3a) {
            form->map = byte == 0x38 ? X86_MAP_0F38 : X86_MAP_0F3A;
            byte = us_read_u8(cursor);
        }
    }
    form->opcode = byte;
    form->size = form->rex & REX_W ? 8 : form->narrow_operand ? 2 : 4;
}

static int apx_operands(uint8_t opcode)
{
    static const uint8_t with_byte[] = {0x24, 0x2c, 0x6b, 0x80, 0x83, 0xc0, 0xc1};
    if (memchr(with_byte, opcode, sizeof with_byte))
        return 'B';
    return opcode == 0x69 || opcode == 0x81 ? 'Z' : (opcode & 0xfe) == 0xf6 ? 'g' : 'm';
}

/* REX2 is undefined before the rows of opcodes that name no register, but for one jump. */
static bool refuses_rex2(const struct x86_form *form)
{
    unsigned rows = form->map == X86_MAP_0F ? 1 << 3 | 1 << 8 : 1 << 4 | 1 << 7 | 1 << 10 | 1 << 14;
    return rows >> (form->opcode >> 4) & 1 &&
           !(form->map == X86_MAP_PLAIN && form->opcode == OPCODE_JMPABS);
}

static int operands_of(const struct x86_form *form)
{
    if (form->rex2 && refuses_rex2(form))
        return 'x';
    switch (form->map) {
    case X86_MAP_APX:
        return apx_operands(form->opcode);
    case X86_MAP_PLAIN:
        if (form->word == 8 && dropped_in_64_bit_mode(form->opcode))
            return 'x';
        return plain_operands[form->opcode];
    case X86_MAP_0F:
        if (form->opcode == 0x78 && !form->vector) /* SSE4a has two bytes of immediate */
            return 'W';
        return escaped_operands[form->opcode];
    case X86_MAP_0F38:
    case X86_MAP_HALF:
    case X86_MAP_HALF2:
    case X86_MAP_XOP9:
        return 'm';
    case X86_MAP_0F3A:
    case X86_MAP_XOP8:
        return 'B';
    case X86_MAP_XOP10:
        return 'D';
    default:
        return 'x';
    }
}

static int64_t read_signed(struct us_cursor *cursor, unsigned size)
{
    return size ? us_sign_extend(us_read_sized(cursor, size), size * 8) : 0;
}

static uint8_t extend(const struct x86_form *form, unsigned field, unsigned rex_bit)
{
    return (uint8_t)((field & 7) | (form->rex & rex_bit ? 8 : 0) |
                     (form->upper & rex_bit ? 16 : 0));
}

/* Returns whether the displacement is relative to the PC. */
static bool read_modrm(struct us_cursor *cursor, struct x86_form *form)
{
    unsigned modrm = us_read_u8(cursor), mod = modrm >> 6, base = modrm & 7;
    form->group = modrm >> 3 & 7;
    form->reg = extend(form, form->group, REX_R);
    form->rm = extend(form, base, REX_B);
    form->memory = mod != 3;
    if (!form->memory)
        return false;
    if (form->word == 4 && form->narrow_address) {
        us_cursor_skip(cursor, mod == 0 && base == 6 ? 2 : mod);
        return false;
    }
    bool has_sib = base == X86_SP;
    if (has_sib) {
        unsigned sib = us_read_u8(cursor);
        uint8_t index = extend(form, sib >> 3, REX_X);
        form->index = index == X86_SP ? US_REG_NONE : index;
        form->scale = (uint8_t)(sib >> 6);
        base = sib & 7;
    }
    bool absolute = mod == 0 && base == X86_BP;
    if (!absolute)
        form->base = extend(form, base, REX_B);
    form->displacement = read_signed(cursor, absolute || mod == 2 ? 4 : mod);
    return absolute && !has_sib && form->word == 8;
}

static unsigned immediate_size(const struct x86_form *form, int operands)
{
    unsigned up_to_four = form->size == 2 ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
    case 'W':
    case 'e':
        return 2;
    case 'z':
    case 'Z':
        return up_to_four;
    case 'D':
        return 4;
    case 'j':
        return form->word == 8 ? 4 : up_to_four;
    case 'v':
        return form->size;
    case 'o':
        return form->narrow_address ? form->word / 2U : form->word;
    case 'g':
        return form->group > 1 ? 0 : form->opcode & 1 ? up_to_four : 1;
    default:
        return 0;
    }
}

bool us_x86_parse(const struct us_code *code, struct x86_form *form)
{
    size_t left = code->bytes.size - code->offset;
    if (left == 0)
        return false;
    struct us_bytes window = {code->bytes.data + code->offset,
                              left < MAX_LENGTH ? left : MAX_LENGTH};
    struct us_cursor cursor = us_cursor_over(window, false);
    *form =
        (struct x86_form){.word = code->arch->word_size, .base = US_REG_NONE, .index = US_REG_NONE};

    read_opcode(&cursor, form);
    int operands = operands_of(form);
    bool relative = false;
    if (operands == 'm' || operands == 'g' || (operands >= 'A' && operands <= 'Z'))
        relative = read_modrm(&cursor, form);
    else
        form->rm = extend(form, form->opcode, REX_B);
    form->immediate = read_signed(&cursor, immediate_size(form, operands));
    if (operands == 'e')
        form->group = us_read_u8(&cursor); /* the nesting level of `enter` */
    form->length = (uint8_t)cursor.offset;
    if (relative)
        form->displacement = (int64_t)(code->address + form->length + (uint64_t)form->displacement);
    return operands != 'x' && !cursor.failed;
}
