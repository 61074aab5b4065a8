#include "intake.h"

#include "router.h"
#include "server/pipeline/admission.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

enum {
    /* libmicrohttpd cannot reply in the middle of a body. So a body that is refused midway is read
     * to its end, unless it goes this far past --max-body. */
    DRAINED_BYTES = 256 << 20
};

const char *intake_header(const job *call, const char *name) {
    return MHD_lookup_connection_value(((const connection *)call)->socket.handle, MHD_HEADER_KIND,
                                       name);
}

/* These libraries send `Accept-Encoding: gzip` of their own accord, so it shows no wish. */
const char *intake_wanted_coding(const job *call) {
    static const char *const unasked[] = {"Go-http-client/", "go-resty/", "okhttp/", NULL};
    const char *accepted = intake_header(call, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *library = accepted ? intake_header(call, MHD_HTTP_HEADER_USER_AGENT) : NULL;
    if (library && !call->compressed && strcmp(accepted, "gzip") == 0) {
        for (const char *const *name = unasked; *name; name++) {
            if (strncmp(library, *name, strlen(*name)) == 0) {
                return NULL;
            }
        }
    }
    return accepted;
}

/* libmicrohttpd lets these through, though a proxy in front may frame them differently. */
bool intake_check_framing(proto_fault *fault, const char *coding, const char *length) {
    if (coding && strcasecmp(coding, "chunked") != 0) {
        return PROTO_BAD(fault, "Transfer-Encoding: expected chunked, got '%.50s'", coding);
    }
    return !coding || !length ||
           PROTO_BAD(fault, "expected Content-Length or Transfer-Encoding, got both");
}

static bool check_access(connection *client) {
    job *call = &client->call;
    const char *authorization = intake_header(call, MHD_HTTP_HEADER_AUTHORIZATION);
    return admission_check_access(call, client->surplus,
                                  admission_knows_token(call->server, authorization));
}

/* A page on any site can make a browser send a POST here. Browsers say where it came from, in
 * Sec-Fetch-Site or, over plain HTTP to another machine, only in Origin. Other clients send
 * neither. */
static bool check_origin(job *call) {
    if (!(call->route->flags & ROUTE_SAME_ORIGIN)) {
        return true;
    }
    const char *site = intake_header(call, "Sec-Fetch-Site");
    const char *origin = intake_header(call, MHD_HTTP_HEADER_ORIGIN);
    const char *host = intake_header(call, MHD_HTTP_HEADER_HOST);
    const char *authority = origin ? strstr(origin, "://") : NULL;
    bool same = site ? strcmp(site, "same-origin") == 0 || strcmp(site, "none") == 0
                     : !origin || (authority && host && strcasecmp(authority + 3, host) == 0);
    return same || PROTO_FAIL(&call->fault, PROTO_FORBIDDEN,
                              "Origin: expected the daemon's own pages, got '%.100s'",
                              origin ? origin : site);
}

bool intake_headers(connection *client, const char *method, const char *path) {
    job *call = &client->call;
    client->upload = (proto_buffer){.arena = &call->arena};
    client->received = 0;
    const char *coding = intake_header(call, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    const char *length = intake_header(call, MHD_HTTP_HEADER_CONTENT_LENGTH);
    client->chunked = coding != NULL;
    size_t size = length ? strtoull(length, NULL, 10) : 0;
    call->compressed = intake_header(call, MHD_HTTP_HEADER_CONTENT_ENCODING) != NULL;

    router_match(call, method, path);
    if (call->route->flags & ROUTE_PROBE && !coding && size == 0) {
        call->arena.budget = NULL;
    }
    job_choose_model(call, call->name);
    if (check_access(client) && !call->fault.status && check_origin(call) &&
        intake_check_framing(&call->fault, coding, length) &&
        admission_check_size(call, size, "") && admission_reserve(call, &client->upload, size)) {
        return true;
    }
    /* A short body is still read, so that the connection stays open. */
    return !coding && size <= SHORT_BODY_BYTES && !intake_header(call, MHD_HTTP_HEADER_EXPECT);
}

bool intake_piece(connection *client, const char *bytes, size_t size) {
    job *call = &client->call;
    client->received += size;
    if (!call->fault.status && admission_check_size(call, client->received, "at least ") &&
        (client->received <= client->upload.capacity ||
         admission_check_room(call, client->received))) {
        proto_write(&client->upload, bytes, size);
    }
    if (call->fault.status) {
        proto_arena_clear(&call->arena, NULL);
        client->upload = (proto_buffer){.arena = &call->arena};
        call->name = call->detail = NULL;
    }
    call->body = client->upload.data;
    call->body_size = client->upload.size;
    return client->received <= call->server->options.max_body + DRAINED_BYTES;
}
