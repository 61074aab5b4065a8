/* What the parts of the relay share: relay.c takes the steps, request.c and reply.c are the jobs
 * for each body, and events.c filters a stream. */
#ifndef SERVER_PROXY_STATE_H
#define SERVER_PROXY_STATE_H

#include "dialect.h"
#include "errand.h"
#include "port.h"

enum { RELAY_ID_SIZE = sizeof((reply_header){0}.value) };

/* A body as it came, and the job that may write a new one as its `reply`. */
typedef struct {
    proto_buffer held;
    size_t header_length; /* as in a passage */
    errand work;
    relay_message message;
    bool replaced;        /* the message has another body than the one held */
    char length_text[24]; /* for the message's header */

    /* The job's own, until it is back. */
    bool rewritten;
    size_t new_header_length;
    const char *new_coding;
} relayed_body;

/* Why a reply gets no scores. `{0}` means that nothing has gone wrong. */
typedef struct {
    bool failed;
    unscored_reason reason;
    proto_fault fault; /* for the log; it may be empty */
} relay_trouble;

struct relay {
    /* For the loop alone. */
    const relay_port *port;
    void *mover;     /* NULL once it has closed the relay */
    errand *awaited; /* what it is to be resumed after, or NULL */
    relay_trouble trouble;
    bool resent;
    proto_arena arena; /* for what is held */
    proto_fault arena_fault;
    struct {
        size_t whole;  /* bytes of events that are held; the rest of `held` is an unfinished one */
        bool mid_line; /* the line so far has text */
        bool after_cr; /* so a line feed next ends no line of its own */
        bool last_is_held;
        bool given_up; /* and the rest passes unread */
    } events;

    /* A job reads these, so the loop changes them only while none is away. */
    server *daemon;
    const dialect *speaks;
    const char *wanted_coding; /* the caller's Accept-Encoding, if the upstream was given it */
    bool streamed;
    char id[RELAY_ID_SIZE]; /* for a stream, or a reply with none of its own */

    /* The request's job sets these too. */
    exchange talk;
    proto_arena talk_arena;
    proto_fault talk_fault;
    const char *name;     /* of our model, or in --record-models; NULL if there is neither */
    served_model *served; /* kept, since the dialect may point into it */

    relayed_body request;
    relayed_body reply;
    relay_trouble reply_trouble; /* the reply's job's own, until it is back */
};

/* ---- passages.c ---- */

passage relay_passage(const relay *self, const char *body, size_t size, proto_arena *arena,
                      proto_edits *edits);
/* Writes the edited text as the job's reply, if there were edits and nothing failed. */
void relay_rewrite(relayed_body *body, const passage *edited);
/* The first trouble stays. A fault that tells of a limit overrides `reason`; it may be NULL. */
void relay_note(relay_trouble *trouble, unscored_reason reason, const proto_fault *fault);
/* Appends to what is held, or notes the limit that was reached. */
bool relay_hold(relay *self, proto_buffer *held, const char *bytes, size_t size);

/* Both change the message. The header's value and the text are not copied. */
void relay_set_header(relay_message *message, const char *name, const char *value);
void relay_replace_body(relayed_body *body, const proto_buffer *text, size_t header_length,
                        const char *coding);

/* ---- request.c ---- */

extern const route relay_request_route;
/* Sets `name` and `served`, from the upstream's name for the model. */
void relay_choose_model(relay *self);

/* ---- reply.c ---- */

extern const route relay_reply_route;
/* On the loop, for a whole reply that no job has seen to. Sets its message, if that is cheap. */
void relay_restore_now(relay *self);

/* ---- events.c ---- */

/* Takes what follows the last blank line for one more event. */
void relay_end_events(relay *self);

#endif
