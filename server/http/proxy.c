#include "proxy.h"

#include "intake.h"
#include "server/pipeline/admission.h"
#include "server/proxy/forwarding.h"

#include <microhttpd.h>

enum { PIECE_BYTES = 32 * 1024 };

/* ---- Waiting ---- */

/* False if the caller has left. One that has only half-closed looks the same. */
static bool wait_for_upstream(connection *client) {
    if (client->socket.input_ended || client->surplus || client->state == CONNECTION_CUT) {
        return false;
    }
    connection_enter(client, CONNECTION_PROXYING);
    socket_suspend(&client->socket);
    return true;
}

static void wake(void *caller) {
    connection *client = caller;
    if (client->state == CONNECTION_PROXYING) {
        connection_enter(client, CONNECTION_SENDING);
        socket_resume(&client->socket);
        http_run_soon(http_of(client));
    }
}

/* ---- The reply ---- */

static ssize_t read_piece(void *context, uint64_t offset, char *out, size_t room) {
    (void)offset;
    connection *client = context;
    ssize_t size = forwarding_read(client->forwarding, out, room);
    if (size == BODY_ENDED) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    if (size > 0) {
        connection_enter(client, CONNECTION_SENDING);
    } else if (size == BODY_BROKEN || !wait_for_upstream(client)) {
        socket_show_break(&client->socket);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    return size;
}

static struct MHD_Response *response_for(connection *client, const forwarded_reply *reply) {
    if (reply->body) {
        /* libmicrohttpd only reads it. */
        union {
            const char *given;
            void *taken;
        } body = {reply->body};
        return MHD_create_response_from_buffer((size_t)reply->length, body.taken,
                                               MHD_RESPMEM_PERSISTENT);
    }
    bool unknown = reply->length == LENGTH_UNKNOWN;
    struct MHD_Response *response =
        MHD_create_response_from_callback(unknown ? MHD_SIZE_UNKNOWN : (uint64_t)reply->length,
                                          PIECE_BYTES, read_piece, client, NULL);
    /* Even where no body may follow, libmicrohttpd would send the last chunk of one. */
    if (response && unknown && reply->bodiless) {
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    }
    return response;
}

static bool send_reply(connection *client, const forwarded_reply *reply) {
    connection_enter(client, CONNECTION_SENDING);
    struct MHD_Response *response = response_for(client, reply);
    if (!response) {
        return false;
    }
    for (size_t i = 0; i < headers_count(reply->headers); i++) {
        const header *each = headers_at(reply->headers, i);
        /* It refuses an empty value, and a space means the same. */
        MHD_add_response_header(response, each->name, *each->value ? each->value : " ");
    }
    if (client->surplus || client->table->server->stopping) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    enum MHD_Result queued = MHD_queue_response(client->socket.handle, reply->status, response);
    MHD_destroy_response(response);
    return queued == MHD_YES;
}

/* ---- The request ---- */

static bool on_whole(connection *client) {
    socket_ask_before_reading(&client->socket, false);
    forwarded_reply reply;
    bool ready = forwarding_reply(client->forwarding, &reply);
    /* This takes a system call, so it is done while the upstream works. */
    if (client->socket.line_arrived) {
        socket_end_request(&client->socket);
    }
    if (ready) {
        return send_reply(client, &reply);
    }
    socket_ask_before_reading(&client->socket, true);
    return wait_for_upstream(client);
}

static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value) {
    (void)kind;
    forwarding_add_header(context, name, value ? value : "");
    return MHD_YES;
}

static const char *header_of(const connection *client, const char *name) {
    return MHD_lookup_connection_value(client->socket.handle, MHD_HEADER_KIND, name);
}

static bool on_headers(connection *client, const char *method, const char *path) {
    (void)path;
    server *daemon = client->table->server;
    client->forwarding = client->target ? forwarding_open(daemon, wake, client) : NULL;
    if (!client->forwarding) {
        return false;
    }
    MHD_get_connection_values(client->socket.handle, MHD_HEADER_KIND, add_header,
                              client->forwarding);
    proto_fault refused;
    refused.status = 0;
    if (client->surplus) {
        daemon->refusals[REFUSED_CONNECTIONS]++;
        proto_explain(&refused, PROTO_UNAVAILABLE, ADMISSION_TOO_MANY_CONNECTIONS);
    }
    intake_check_framing(&refused, header_of(client, MHD_HTTP_HEADER_TRANSFER_ENCODING),
                         header_of(client, MHD_HTTP_HEADER_CONTENT_LENGTH));
    if (forwarding_begin(client->forwarding, method, client->target, &refused)) {
        return true;
    }
    client->body_unread = true;
    return on_whole(client);
}

static bool on_piece(connection *client, const char *bytes, size_t *size) {
    if (!forwarding_upload(client->forwarding, bytes, *size)) {
        return wait_for_upstream(client);
    }
    *size = 0;
    /* The upstream sets the pace, so --timeout is for each piece and not for the whole body. */
    if (forwarding_is_uploading(client->forwarding)) {
        connection_enter(client, CONNECTION_RECEIVING);
    }
    return true;
}

static void on_completed(connection *client) {
    if (client->forwarding) {
        forwarding_close(client->forwarding);
        client->forwarding = NULL;
    }
}

const http_service proxy_service = {.needs_target = true,
                                    .on_headers = on_headers,
                                    .on_piece = on_piece,
                                    .on_whole = on_whole,
                                    .on_completed = on_completed};
