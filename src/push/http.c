#include "push/http.h"

#ifndef UNSPOOL_CURL

struct us_http *us_http_open(const struct us_push_options *options, const atomic_bool *cancelled,
                             struct us_error *error)
{
    (void)options, (void)cancelled;
    us_fail(error, US_ERROR_SYSTEM,
            "this build has no libcurl, and cannot send; `record --switch-output` writes files "
            "that `export --format otlp` converts");
    return NULL;
}

void us_http_close(struct us_http *http)
{
    (void)http;
}

bool us_http_post(struct us_http *http, const struct us_request *request, struct us_answer *answer,
                  struct us_error *error)
{
    (void)http, (void)request, (void)answer;
    return us_fail(error, US_ERROR_SYSTEM, "this build has no libcurl");
}

#else

#include "push/headers.h"
#include "sys/dynload.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 10, POST_SECONDS = 60 };

struct us_http {
    const struct us_push_options *options;
    const atomic_bool *cancelled;
    char *endpoint; /* the URL with its path completed, and without its query */
    CURL *handle;   /* keeps the connection */
    CURL *(*init)(void);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*perform)(CURL *);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    void (*cleanup)(CURL *);
    const char *(*describe)(CURLcode);
    struct curl_slist *(*append)(struct curl_slist *, const char *);
    void (*free_list)(struct curl_slist *);
};

static bool load(struct us_http *http, struct us_error *error)
{
    void *library = us_dynload_open("libcurl.so.4");
    if (library && us_dynload_function(library, "curl_easy_init", &http->init) &&
        us_dynload_function(library, "curl_easy_setopt", &http->set) &&
        us_dynload_function(library, "curl_easy_perform", &http->perform) &&
        us_dynload_function(library, "curl_easy_getinfo", &http->get) &&
        us_dynload_function(library, "curl_easy_cleanup", &http->cleanup) &&
        us_dynload_function(library, "curl_easy_strerror", &http->describe) &&
        us_dynload_function(library, "curl_slist_append", &http->append) &&
        us_dynload_function(library, "curl_slist_free_all", &http->free_list))
        return (http->handle = http->init()) || us_fail_memory(error);
    us_fail(error, US_ERROR_SYSTEM, "sending needs libcurl4: %s", dlerror());
    return false;
}

/* A URL without a path gets the protocol's. Pyroscope's is added to any path that lacks it. */
static bool find_endpoint(struct us_http *http, struct us_error *error)
{
    const char *url = http->options->url;
    size_t scheme = !strncasecmp(url, "http://", 7) ? 7 : !strncasecmp(url, "https://", 8) ? 8 : 0;
    size_t host = strcspn(url + scheme, "/?#");
    if (!scheme || !host || strpbrk(url, " \t\r\n"))
        return us_fail(error, US_ERROR_USAGE,
                       "--push takes a URL that starts with http:// or https://");
    if (memchr(url + scheme, '@', host))
        return us_fail(error, US_ERROR_USAGE,
                       "any user can read a command line; put the credentials in a file for "
                       "--headers, or in OTEL_EXPORTER_OTLP_HEADERS");
    int length = us_url_shown(url), trimmed = length;
    while (url[trimmed - 1] == '/')
        trimmed--;
    const char *path = "";
    if (http->options->protocol == US_PROTOCOL_PYROSCOPE)
        path = strncmp(url + trimmed - 7, "/ingest", 7) != 0 || (size_t)trimmed == scheme + host
                   ? "/ingest"
                   : "";
    else if ((size_t)trimmed == scheme + host)
        path = "/v1development/profiles";
    if (asprintf(&http->endpoint, "%.*s%s", *path ? trimmed : length, url, path) >= 0)
        return true;
    http->endpoint = NULL;
    return us_fail_memory(error);
}

struct header_list {
    struct us_http *http;
    struct curl_slist *first;
};

static bool add_header(void *context, const char *line)
{
    struct header_list *list = context;
    struct curl_slist *first = list->http->append(list->first, line);
    if (first)
        list->first = first;
    return first != NULL;
}

/* Pyroscope looks for gzip in a pprof itself. */
static bool list_headers(struct header_list *list, struct us_error *error)
{
    bool otlp = list->http->options->protocol != US_PROTOCOL_PYROSCOPE;
    return ((add_header(list, "Expect:") &&
             add_header(list, otlp ? "Content-Type: application/x-protobuf"
                                   : "Content-Type: application/octet-stream") &&
             (!otlp || add_header(list, "Content-Encoding: gzip"))) ||
            us_fail_memory(error)) &&
           us_read_headers(list->http->options, add_header, list, error);
}

static size_t keep_start(const char *bytes, size_t size, size_t count, void *context)
{
    struct us_answer *answer = context;
    size_t room = sizeof answer->start - answer->start_size;
    size_t kept = size * count < room ? size * count : room;
    memcpy(answer->start + answer->start_size, bytes, kept);
    answer->start_size += kept;
    return size * count;
}

static int is_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return *((const struct us_http *)context)->cancelled;
}

/* libcurl verifies certificates and follows no redirect, unless told otherwise. */
static bool configure(struct us_http *http, struct us_error *error)
{
    const char *ca_file = http->options->ca_file;
    if (ca_file && faccessat(AT_FDCWD, ca_file, R_OK, AT_EACCESS))
        return us_fail_errno(error, "cannot read %s", ca_file);
    CURL *handle = http->handle;
    return !(http->set(handle, CURLOPT_NOSIGNAL, 1L) ||
             http->set(handle, CURLOPT_USERAGENT, "unspool/" UNSPOOL_VERSION_TEXT) ||
             http->set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS) ||
             http->set(handle, CURLOPT_TIMEOUT, (long)POST_SECONDS) ||
             http->set(handle, CURLOPT_WRITEFUNCTION, keep_start) ||
             http->set(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled) ||
             http->set(handle, CURLOPT_XFERINFODATA, http) ||
             http->set(handle, CURLOPT_NOPROGRESS, 0L) ||
             (ca_file && http->set(handle, CURLOPT_CAINFO, ca_file))) ||
           us_fail(error, US_ERROR_SYSTEM, "libcurl refuses our settings");
}

struct us_http *us_http_open(const struct us_push_options *options, const atomic_bool *cancelled,
                             struct us_error *error)
{
    struct us_http *http = malloc(sizeof *http);
    if (!http) {
        us_fail_memory(error);
        return NULL;
    }
    *http = (struct us_http){.options = options, .cancelled = cancelled};
    struct header_list headers = {http, NULL};
    bool ok = find_endpoint(http, error) && load(http, error) && configure(http, error) &&
              list_headers(&headers, error);
    if (headers.first)
        http->free_list(headers.first);
    if (ok)
        return http;
    us_http_close(http);
    return NULL;
}

void us_http_close(struct us_http *http)
{
    if (!http)
        return;
    if (http->handle)
        http->cleanup(http->handle);
    free(http->endpoint);
    free(http);
}

static CURLcode perform(struct us_http *http, const struct us_request *request,
                        struct curl_slist *headers, struct us_answer *answer)
{
    const char *users = http->options->url + us_url_shown(http->options->url);
    int length = *users == '?' ? (int)strcspn(users, "#") : 0;
    char *url;
    if (asprintf(&url, "%s%.*s%s%s", http->endpoint, length, users,
                 !*request->query ? ""
                 : length         ? "&"
                                  : "?",
                 request->query) < 0)
        return CURLE_OUT_OF_MEMORY;
    CURL *handle = http->handle;
    CURLcode result = http->set(handle, CURLOPT_URL, url);
    free(url);
    http->set(handle, CURLOPT_HTTPHEADER, headers);
    http->set(handle, CURLOPT_POSTFIELDS, request->body.data);
    http->set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    http->set(handle, CURLOPT_WRITEDATA, answer);
    return result ? result : http->perform(handle);
}

bool us_http_post(struct us_http *http, const struct us_request *request, struct us_answer *answer,
                  struct us_error *error)
{
    *answer = (struct us_answer){0};
    struct header_list headers = {http, NULL};
    bool ok = list_headers(&headers, error);
    CURLcode result = ok ? perform(http, request, headers.first, answer) : CURLE_OK;
    http->free_list(headers.first);
    if (result)
        return us_fail(error, US_ERROR_SYSTEM, "cannot reach %s: %s", http->endpoint,
                       http->describe(result));
    curl_off_t seconds = 0;
    http->get(http->handle, CURLINFO_RESPONSE_CODE, &answer->status);
    http->get(http->handle, CURLINFO_RETRY_AFTER, &seconds);
    answer->retry_after = seconds > 0 ? (uint64_t)seconds : 0;
    return ok;
}

#endif
