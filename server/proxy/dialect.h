/* What the proxy needs to know of one kind of request and reply. A dialect only reads bodies and
 * lists edits to them. The relay does the holding, compression, ids, headers, deadline and
 * counting.
 *
 * Any function may run on a worker. A fault in the body's arena drops the edits, and the body goes
 * on as it came. */
#ifndef SERVER_PROXY_DIALECT_H
#define SERVER_PROXY_DIALECT_H

#include "proto/json/splice.h"
#include "proto/request.h"

/* A request and its reply. */
typedef struct {
    proto_arena *arena;  /* lasts as long as they do, and has a fault of its own */
    void *state;         /* the dialect's own, in that arena */
    const char *model;   /* the upstream's name for it; NULL stands for the only one there is */
    const char *version; /* NULL if the path has none */
    bool amended;        /* the upstream is answering the request as `amend` left it */
    bool resting;        /* `amend` must ask for nothing more: see breaker.h */
    size_t max_tokens;
} exchange;

/* A request's body, a reply's, or events of a stream; never compressed. */
typedef struct {
    proto_scanner json; /* over all of it. Its arena is for scratch, and lasts through the job */
    proto_edits *edits;
    bool streamed;        /* it is server-sent events */
    size_t header_length; /* of JSON that binary data follows, else 0. Edits must update it */
    void *notes;          /* for `read_request` to leave for `amend`, and `decode` for `annotate` */
} passage;

typedef enum {
    EVENT_PASSES,    /* at once, after any that were held */
    EVENT_OVERTAKES, /* at once, while those that are held stay so */
    EVENT_HELD       /* until one passes or the stream ends */
} event_fate;

typedef struct {
    /* Whether a POST to this path, decoded and with no query, is of this dialect. The path lasts
     * as long as the exchange. It may set `model`, `version` and `state`. */
    bool (*claims)(exchange *talk, const char *path);
    /* Optional: sets `model`, for a dialect whose paths do not name it. */
    void (*read_request)(exchange *talk, passage *request);
    /* Optional: asks for what scoring needs. `model` is NULL if rows are only to be recorded. It is
     * not called if they are neither scored nor recorded. */
    void (*amend)(exchange *talk, passage *request, const qipf_model *model);

    /* Optional: reads one whole event of a streamed reply, with its blank line, and edits out what
     * was not asked for. Always on the loop, and its scratch lasts only for this call. After a
     * fault in either arena the stream is not scored, and this is still called, for the edits. */
    event_fate (*read_event)(exchange *talk, passage *event);

    /* A stream's `reply` is now its held events, as edited. For a whole reply the next three must
     * not change `talk` or use its arena, since the loop may `restore` while a late worker runs. */

    /* Fills in `rows`, with the reply's own id if it has one. `info` is NULL if they are only to be
     * recorded. */
    bool (*decode)(const exchange *talk, passage *reply, const qipf_info *info,
                   proto_request *rows);
    /* Adds the scores, and takes out what was not asked for. `id` is NULL unless the rows are
     * recorded. If they are only recorded, this is not called but `restore` is. */
    void (*annotate)(const exchange *talk, passage *reply, const proto_answer *answer,
                     const char *id);
    /* Optional: only takes out what was not asked for, from a whole reply that gets no scores. It
     * has no `notes`. */
    void (*restore)(const exchange *talk, passage *reply);
} dialect;

extern const dialect oip_dialect, predictions_dialect, completions_dialect, embeddings_dialect;
/* In dialects.c. It ends with NULL. */
extern const dialect *const dialects[];

#endif
