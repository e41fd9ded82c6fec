#include "output/escape.h"

#include <stdio.h>

enum { REPLACEMENT = 0xfffd };

enum dialect { JSON, SCRIPT_JSON, TEXT, FOLDED, XML, UTF8 };

/* Consumes one character, or the longest prefix that could have begun one. The C library's
 * decoders follow the locale, which a library may not set. */
static uint32_t decode(const unsigned char **text)
{
    unsigned lead = *(*text)++;
    if (lead < 0x80)
        return lead;
    if (lead < 0xc2 || lead > 0xf4)
        return REPLACEMENT;
    unsigned more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    uint32_t code = lead & (0x3fU >> more);
    for (; more; more--, low = 0x80, high = 0xbf) {
        if (**text < low || **text > high)
            return REPLACEMENT;
        code = code << 6 | (*(*text)++ & 0x3fU);
    }
    return code;
}

/* Controls, line separators, and what reorders the text around it or is no character in XML. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static const char *substitute(enum dialect dialect, uint32_t code)
{
    bool json = dialect == JSON || dialect == SCRIPT_JSON;
    switch (code) {
    case REPLACEMENT:
        return "\xef\xbf\xbd";
    case '"':
        return json ? "\\\"" : dialect == XML ? "&quot;" : NULL;
    case '\\':
        return json ? "\\\\" : NULL;
    case '<':
        return dialect == SCRIPT_JSON ? "\\u003c" : dialect == XML ? "&lt;" : NULL;
    case '>':
        return dialect == XML ? "&gt;" : NULL;
    case '&':
        return dialect == XML ? "&amp;" : NULL;
    case '\'':
        return dialect == XML ? "&#39;" : NULL;
    case ';':
        return dialect == FOLDED ? ":" : NULL;
    default:
        return NULL;
    }
}

static inline void escape(struct us_sink *sink, const char *text, enum dialect dialect)
{
    const unsigned char *at = (const unsigned char *)text;
    const unsigned char *unwritten = at;
    while (*at) {
        if (*at >= ' ' && *at < 0x7f && !substitute(dialect, *at)) {
            at++;
            continue;
        }
        const unsigned char *character = at;
        uint32_t code = decode(&at);
        const char *replacement = substitute(dialect, code);
        char number[16];
        if (dialect != UTF8 && is_control(code)) {
            bool short_form = code < 0x80 && dialect != JSON && dialect != SCRIPT_JSON;
            snprintf(number, sizeof number, short_form ? "\\x%02x" : "\\u%04x", code);
            replacement = number;
        }
        if (replacement) {
            us_put_bytes(sink, unwritten, (size_t)(character - unwritten));
            us_put(sink, replacement);
            unwritten = at;
        }
    }
    us_put_bytes(sink, unwritten, (size_t)(at - unwritten));
}

static void quote(struct us_sink *sink, const char *text, enum dialect dialect)
{
    if (!text) {
        us_put(sink, "null");
        return;
    }
    us_put_char(sink, '"');
    escape(sink, text, dialect);
    us_put_char(sink, '"');
}

void us_put_json(struct us_sink *sink, const char *text)
{
    quote(sink, text, JSON);
}

void us_put_script_json(struct us_sink *sink, const char *text)
{
    quote(sink, text, SCRIPT_JSON);
}

void us_put_text(struct us_sink *sink, const char *text)
{
    escape(sink, text, TEXT);
}

void us_put_folded_text(struct us_sink *sink, const char *text)
{
    escape(sink, text, FOLDED);
}

void us_put_xml(struct us_sink *sink, const char *text)
{
    escape(sink, text, XML);
}

void us_put_utf8(struct us_sink *sink, const char *text)
{
    escape(sink, text, UTF8);
}
