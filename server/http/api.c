#include "api.h"

#include "intake.h"
#include "server/pipeline/dispatch.h"
#include "server/pipeline/stages.h"

#include "proto/base/compression.h"
#include "proto/native/native.h"

#include <microhttpd.h>

/* A long reply goes out in pieces, since one write of megabytes would hold up the loop. Between the
 * pieces of a long reply or body, the loop yields its CPU. */
enum { PIECE_BYTES = 64 * 1024, LONG_BYTES = 4 * PIECE_BYTES };

/* ---- The transport ---- */

static bool inflate_body(job *call) {
    return proto_inflate(&call->arena, intake_header(call, MHD_HTTP_HEADER_CONTENT_ENCODING),
                         &call->body, &call->body_size, call->server->options.max_body);
}

static void compress_reply(job *call) {
    const char *coding = proto_compress(&call->reply, intake_wanted_coding(call));
    job_add_header(call, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    if (coding) {
        job_add_header(call, MHD_HTTP_HEADER_CONTENT_ENCODING, coding);
    }
}

static void write_fault(job *call) {
    unsigned status = call->fault.status;
    call->content_type = NULL;
    proto_native_write_error(&call->reply, call->fault.message);
    if (status != PROTO_WRONG_METHOD) {
        call->reply_header_count = 0;
    }
    if (status == PROTO_UNAVAILABLE) {
        job_add_header(call, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    } else if (status == PROTO_UNAUTHORISED) {
        job_add_header(call, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    }
}

static void resume(job *call) {
    connection *client = (connection *)call;
    socket_resume(&client->socket);
    http_run_soon(http_of(client));
}

static const transport http_transport = {intake_header, inflate_body, compress_reply, write_fault,
                                         resume};

/* ---- Replies ---- */

/* libmicrohttpd asks for each piece once, since the response serves one connection. */
static ssize_t read_piece(void *context, uint64_t offset, char *out, size_t room) {
    const job *call = context;
    const proto_buffer *reply = &call->reply;
    pool_yield(call->server->pool);
    size_t size = reply->size - offset < room ? reply->size - offset : room;
    memcpy(out, reply->data + offset, size);
    proto_discard(reply->data + offset, size);
    return (ssize_t)size;
}

static bool send_reply(connection *client) {
    job *call = &client->call;
    proto_buffer *reply = &call->reply;
    unsigned status = job_count_reply(call);
    socket_ask_before_reading(&client->socket, false);
    if (client->chunked) {
        socket_end_request(&client->socket);
    } else {
        socket_end_request_of(&client->socket, client->received);
    }
    connection_enter(client, CONNECTION_SENDING);
    struct MHD_Response *response =
        reply->size > LONG_BYTES
            ? MHD_create_response_from_callback(reply->size, PIECE_BYTES, read_piece, call, NULL)
            : MHD_create_response_from_buffer(reply->size, reply->data, MHD_RESPMEM_PERSISTENT);
    if (!response) {
        return false;
    }
    if (reply->size > 0) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                call->content_type ? call->content_type : "application/json");
    }
    for (size_t i = 0; i < call->reply_header_count; i++) {
        MHD_add_response_header(response, call->reply_headers[i].name,
                                call->reply_headers[i].value);
    }
    if (client->surplus || call->server->stopping) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    enum MHD_Result queued = MHD_queue_response(client->socket.handle, status, response);
    MHD_destroy_response(response);
    return queued == MHD_YES;
}

/* ---- Requests ---- */

static bool on_headers(connection *client, const char *method, const char *path) {
    job_init(&client->call, client->table->server, &http_transport);
    /* A reply from here closes the connection, so even a GET waits for the next call. */
    if (intake_headers(client, method, path)) {
        return true;
    }
    client->body_unread = true;
    job *refused = &client->call;
    stages_complete(&refused, 1);
    return send_reply(client);
}

static bool on_piece(connection *client, const char *bytes, size_t *size) {
    bool go_on = intake_piece(client, bytes, *size);
    *size = 0;
    if (client->received > LONG_BYTES) {
        pool_yield(client->call.server->pool);
    }
    return go_on;
}

static bool on_whole(connection *client) {
    http_server *http = http_of(client);
    if (client->state == CONNECTION_WORKING) {
        dispatch_answer_group_of(&client->call, &http->group);
        return send_reply(client);
    }
    dispatch_outcome outcome =
        dispatch_job_or_group(&client->call, &http->spare_nanoseconds, &http->group);
    if (outcome == DISPATCH_ANSWERED) {
        return send_reply(client);
    }
    connection_enter(client, CONNECTION_WORKING);
    /* libmicrohttpd asks again in its next turn unless it is suspended, which takes system calls.
     */
    if (outcome == DISPATCH_AWAY) {
        socket_ask_before_reading(&client->socket, true);
        socket_suspend(&client->socket);
    }
    return true;
}

static void on_completed(connection *client) {
    dispatch_answer_group_of(&client->call, &http_of(client)->group);
    job_free(&client->call);
}

const http_service api_service = {.on_headers = on_headers,
                                  .on_piece = on_piece,
                                  .on_whole = on_whole,
                                  .on_completed = on_completed};
