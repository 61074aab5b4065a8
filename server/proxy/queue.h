/* Bytes on their way from one socket to another. */
#ifndef SERVER_PROXY_QUEUE_H
#define SERVER_PROXY_QUEUE_H

#include "proto/base/buffer.h"

typedef struct {
    const char *data;
    size_t size;
} lent_bytes;

/* Start as `{.own.arena = arena}`, and write to `own`. What the relay held may be large, so it is
 * lent and not copied: `first` goes before the queue's own bytes, and `last` after them. */
typedef struct {
    lent_bytes first;
    proto_buffer own;
    size_t taken; /* of `own` */
    lent_bytes last;
} byte_queue;

size_t queue_size(const byte_queue *queue);
/* Returns how many bytes it moved to `out`. */
size_t queue_take(byte_queue *queue, char *out, size_t room);
/* All that is queued, if it lies in one piece, and else NULL. */
const char *queue_whole(const byte_queue *queue);

#endif
