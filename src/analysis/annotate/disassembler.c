#include "analysis/annotate/disassembler.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef UNSPOOL_STATIC

bool us_disassembler_open(struct us_disassembler *disassembler, const struct us_dialect *dialect,
                          bool compact, struct us_error *error)
{
    (void)disassembler;
    (void)dialect;
    (void)compact;
    return us_fail(error, US_ERROR_SYSTEM,
                   "a static unspool cannot load LLVM's disassembler: run `unspool archive` here, "
                   "and annotate that on another machine");
}

#else

#include "sys/dynload.h"

enum { NEWEST_LLVM = 40, OLDEST_LLVM = 14, FIRST_WITH_FEATURES = 17, HEX_IMMEDIATES = 2 };

static void *load_llvm(struct us_error *error)
{
    const char *chosen = getenv("UNSPOOL_LLVM");
    void *library = chosen ? us_dynload_open(chosen) : NULL;
    if (chosen && !library)
        us_fail(error, US_ERROR_SYSTEM, "UNSPOOL_LLVM must name LLVM's library: %s", dlerror());
    for (unsigned i = 2 * NEWEST_LLVM + 1; !chosen && !library && i >= 2 * OLDEST_LLVM; i--) {
        char name[32];
        snprintf(name, sizeof name, i % 2 ? "libLLVM.so.%u.1" : "libLLVM-%u.so", i / 2);
        library = us_dynload_open(name);
    }
    if (!chosen && !library)
        us_fail(error, US_ERROR_SYSTEM,
                "annotation needs LLVM's library, version %d or later: install it (llvm on "
                "Debian, llvm-libs on Fedora), or name its file in UNSPOOL_LLVM",
                OLDEST_LLVM);
    return library;
}

static bool start_backend(void *library, const char *backend)
{
    static const char *const parts[] = {"TargetInfo", "TargetMC", "Disassembler"};
    for (size_t i = 0; i < US_COUNT_OF(parts); i++) {
        char name[64];
        void (*start)(void);
        snprintf(name, sizeof name, "LLVMInitialize%s%s", backend, parts[i]);
        if (!us_dynload_function(library, name, &start))
            return false;
        start();
    }
    return true;
}

static const char *features_for(void *library, const struct us_dialect *dialect)
{
    void (*get_version)(unsigned *major, unsigned *minor, unsigned *patch);
    unsigned major = 0;
    if (us_dynload_function(library, "LLVMGetVersion", &get_version))
        get_version(&major, NULL, NULL);
    return major >= FIRST_WITH_FEATURES ? dialect->features : dialect->old_features;
}

bool us_disassembler_open(struct us_disassembler *disassembler, const struct us_dialect *dialect,
                          bool compact, struct us_error *error)
{
    void *(*create)(const char *triple, const char *cpu, const char *features, void *information,
                    int tag_type, void *operand_callback, void *symbol_callback);
    int (*set_options)(void *context, uint64_t options) = NULL;
    void *library = load_llvm(error);
    *disassembler = (struct us_disassembler){0};
    if (!library)
        return false;
    if (start_backend(library, dialect->backend) &&
        us_dynload_function(library, "LLVMCreateDisasmCPUFeatures", &create) &&
        us_dynload_function(library, "LLVMSetDisasmOptions", &set_options) &&
        us_dynload_function(library, "LLVMDisasmInstruction", &disassembler->decode) &&
        us_dynload_function(library, "LLVMDisasmDispose", &disassembler->dispose))
        disassembler->context =
            create(compact ? dialect->compact_triple : dialect->triple, dialect->cpu,
                   features_for(library, dialect), NULL, 0, NULL, NULL);
    if (!disassembler->context || !set_options)
        return us_fail(error, US_ERROR_SYSTEM,
                       "the LLVM here cannot disassemble %s: install a newer one (libllvm19 on "
                       "Debian 12), or name its file in UNSPOOL_LLVM",
                       dialect->arch->name);
    set_options(disassembler->context, HEX_IMMEDIATES);
    return true;
}

#endif

void us_disassembler_close(struct us_disassembler *disassembler)
{
    if (disassembler->context)
        disassembler->dispose(disassembler->context);
    disassembler->context = NULL;
}

/* LLVM puts tabs before the mnemonic and the operands, and may put a prefix on its own line. */
size_t us_disassemble(const struct us_disassembler *disassembler, struct us_bytes bytes,
                      uint64_t address, char text[US_INSTRUCTION_TEXT])
{
    enum { OPERAND_COLUMN = 8 };
    char raw[US_INSTRUCTION_TEXT - OPERAND_COLUMN];
    size_t size = disassembler->decode(disassembler->context, bytes.data, bytes.size, address, raw,
                                       sizeof raw);
    size_t length = 0;
    for (const char *at = raw; size && *(at += strspn(at, " \t\n"));) {
        while (length && (text[length - 1] != ' ' || length < OPERAND_COLUMN))
            text[length++] = ' ';
        size_t word = strcspn(at, " \t\n");
        memcpy(text + length, at, word);
        length += word;
        at += word;
    }
    text[length] = '\0';
    return size;
}
