#include "session.h"

#include "server/runtime/clock.h"

enum {
    /* Data goes to its job as it comes, and --max-memory answers for it there. So the windows
     * bound no memory, and are wide enough that a sender never waits for them. */
    STREAM_WINDOW_BYTES = 16 << 20,
    CONNECTION_WINDOW_BYTES = 256 << 20,
    FRAME_HEADER_BYTES = 9,

    /* Each frame that brings no data costs the client one credit: pings, settings, resets, pieces
     * of headers. Time and answers earn credit, so only a flood runs out. */
    MAX_CREDIT = 1000,
    CREDIT_PER_SECOND = 100,
    CREDIT_PER_ANSWERING_FRAME = 4,
    BYTES_PER_CREDIT = 256,
    WINDOW_UPDATES_PER_CREDIT = 8, /* some clients send two for each piece that they read */
    SLICE_BYTES = 8 * 1024,        /* of input, between two looks at the credit */

    /* Compressed headers can stand for far more than they take. Past this they are not read. */
    HOPELESS_HEADER_BYTES = 4 * GRPC_MAX_HEADER_BYTES
};

static grpc_stream *stream_of(nghttp2_session *http2, int32_t id) {
    return nghttp2_session_get_stream_user_data(http2, id);
}

static void earn(grpc_session *session, double credit) {
    session->credit = session->credit + credit < MAX_CREDIT ? session->credit + credit : MAX_CREDIT;
}

/* ---- What arrives ---- */

static int on_frame_begins(nghttp2_session *http2, const nghttp2_frame_hd *header, void *context) {
    (void)http2;
    grpc_session *session = context;
    if (header->type == NGHTTP2_WINDOW_UPDATE) {
        session->credit -= 1.0 / WINDOW_UPDATES_PER_CREDIT;
    } else if (header->type != NGHTTP2_DATA || header->length == 0) {
        session->credit--;
    }
    return 0;
}

static int on_headers_begin(nghttp2_session *http2, const nghttp2_frame *frame, void *context) {
    grpc_session *session = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0;
    }
    int32_t id = frame->hd.stream_id;
    grpc_stream *stream = grpc_stream_open(&session->streams, id);
    if (!stream) {
        nghttp2_submit_rst_stream(http2, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return nghttp2_session_set_stream_user_data(http2, id, stream);
}

/* nghttp2 ends both with a NUL, and lets none through inside them. */
static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)name_size, (void)value_size, (void)flags;
    grpc_session *session = context;
    grpc_stream *stream = stream_of(http2, frame->hd.stream_id);
    if (!stream || stream->state != GRPC_STREAM_OPENING || session->credit < 0) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; /* resets it; a request has no trailers */
    }
    grpc_call_take_header(&stream->call, (const char *)name, (const char *)value);
    if (stream->call.header_bytes > HOPELESS_HEADER_BYTES) {
        session->credit = -1;
    }
    return 0;
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t size, void *context) {
    (void)flags, (void)context;
    grpc_stream *stream = stream_of(http2, id);
    if (stream && stream->state == GRPC_STREAM_RECEIVING &&
        !grpc_call_take_piece(&stream->call, (const char *)bytes, size)) {
        stream->state = GRPC_STREAM_READY;
    }
    return 0;
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_frame(nghttp2_session *http2, const nghttp2_frame *frame, void *context) {
    grpc_session *session = context;
    grpc_stream *stream = stream_of(http2, frame->hd.stream_id);
    if (stream && stream->state == GRPC_STREAM_OPENING && frame->hd.type == NGHTTP2_HEADERS) {
        bool admitted = grpc_call_admit(&stream->call, session->surplus);
        stream->state = admitted ? GRPC_STREAM_RECEIVING : GRPC_STREAM_READY;
        if (session->surplus) {
            grpc_session_stop_taking(session);
        }
    }
    if (stream && stream->state == GRPC_STREAM_RECEIVING && ends_stream(frame)) {
        grpc_call_end_request(&stream->call);
        stream->state = GRPC_STREAM_READY;
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *http2, int32_t id, uint32_t reason, void *context) {
    (void)reason, (void)context;
    grpc_stream *stream = stream_of(http2, id);
    if (stream) {
        nghttp2_session_set_stream_user_data(http2, id, NULL);
        grpc_stream_close(stream);
    }
    return 0;
}

/* Calls start only after all the bytes are read, so one that is reset in them costs no work. */
void grpc_session_input(grpc_session *session, const char *bytes, size_t size,
                        double *spare_nanoseconds) {
    uint64_t now = clock_nanoseconds();
    earn(session, 1e-9 * CREDIT_PER_SECOND * (double)(now - session->credited_at));
    session->credited_at = now;
    nghttp2_session *http2 = session->streams.http2;
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        size_t slice = size - done < SLICE_BYTES ? size - done : SLICE_BYTES;
        if (nghttp2_session_mem_recv(http2, (const uint8_t *)bytes + done, slice) < 0) {
            session->broken = true;
            return;
        }
        if (session->credit < 0) {
            nghttp2_session_terminate_session(http2, NGHTTP2_ENHANCE_YOUR_CALM);
            return;
        }
    }
    grpc_streams_dispatch(&session->streams, spare_nanoseconds);
}

/* ---- What leaves ---- */

static int on_data_due(nghttp2_session *http2, nghttp2_frame *frame, const uint8_t *header,
                       size_t size, nghttp2_data_source *source, void *context) {
    (void)http2, (void)frame;
    grpc_session *session = context;
    char *out = session->output + session->output_size;
    memcpy(out, header, FRAME_HEADER_BYTES);
    grpc_reply_take(source->ptr, out + FRAME_HEADER_BYTES, size);
    session->output_size += FRAME_HEADER_BYTES + size;
    return session->output_size < GRPC_BATCH_BYTES ? 0 : NGHTTP2_ERR_PAUSE;
}

static int on_frame_sent(nghttp2_session *http2, const nghttp2_frame *frame, void *context) {
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) {
        earn(context, CREDIT_PER_ANSWERING_FRAME + (double)frame->hd.length / BYTES_PER_CREDIT);
    }
    /* The call was refused early, and the client may stop sending it. */
    if (ends_stream(frame) && nghttp2_session_get_stream_remote_close(http2, id) == 0) {
        nghttp2_submit_rst_stream(http2, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
    }
    return 0;
}

size_t grpc_session_output(grpc_session *session, char output[GRPC_OUTPUT_BYTES]) {
    session->output = output;
    session->output_size = 0;
    while (session->output_size < GRPC_BATCH_BYTES && !session->broken) {
        const uint8_t *bytes = NULL;
        ssize_t size = nghttp2_session_mem_send(session->streams.http2, &bytes);
        if (size <= 0) {
            session->broken = size < 0;
            break;
        }
        memcpy(output + session->output_size, bytes, (size_t)size);
        session->output_size += (size_t)size;
    }
    return session->output_size;
}

/* ---- Starting and ending ---- */

static bool make_http2(grpc_session *session) {
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *choices = NULL;
    nghttp2_session *http2 = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&choices) == 0) {
        nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_frame_begins);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_headers_begin);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, on_data_due);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_option_set_no_closed_streams(choices, 1);
        /* The credit runs out first, and unlike this limit it lets us say why. */
        nghttp2_option_set_max_outbound_ack(choices, (size_t)4 * MAX_CREDIT);
        if (nghttp2_session_server_new2(&http2, callbacks, session, choices) == 0) {
            session->streams.http2 = http2;
        }
    }
    nghttp2_option_del(choices);
    nghttp2_session_callbacks_del(callbacks);
    return session->streams.http2 != NULL;
}

bool grpc_session_start(grpc_session *session, server *daemon, bool surplus,
                        void (*job_returned)(grpc_streams *streams)) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, GRPC_MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GRPC_MAX_HEADER_BYTES}};
    uint64_t now = clock_nanoseconds();
    *session =
        (grpc_session){.streams = {.server = daemon, .job_returned = job_returned, .moved_at = now},
                       .surplus = surplus,
                       .credit = MAX_CREDIT,
                       .credited_at = now};
    TAILQ_INIT(&session->streams.list);
    return make_http2(session) &&
           nghttp2_submit_settings(session->streams.http2, NGHTTP2_FLAG_NONE, settings,
                                   sizeof settings / sizeof *settings) == 0 &&
           nghttp2_session_set_local_window_size(session->streams.http2, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW_BYTES) == 0;
}

void grpc_session_end(grpc_session *session) {
    nghttp2_session_del(session->streams.http2);
    session->streams.http2 = NULL;
    grpc_stream *next = NULL;
    for (grpc_stream *stream = TAILQ_FIRST(&session->streams.list); stream; stream = next) {
        next = TAILQ_NEXT(stream, link);
        grpc_stream_close(stream);
    }
}

bool grpc_session_is_over(const grpc_session *session) {
    nghttp2_session *http2 = session->streams.http2;
    return session->broken ||
           (!nghttp2_session_want_read(http2) && !nghttp2_session_want_write(http2));
}

void grpc_session_give_notice(grpc_session *session) {
    nghttp2_submit_shutdown_notice(session->streams.http2);
}

void grpc_session_stop_taking(grpc_session *session) {
    nghttp2_session *http2 = session->streams.http2;
    nghttp2_submit_goaway(http2, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(http2),
                          NGHTTP2_NO_ERROR, NULL, 0);
}

void grpc_session_hang_up(grpc_session *session) {
    nghttp2_session_terminate_session(session->streams.http2, NGHTTP2_NO_ERROR);
}
