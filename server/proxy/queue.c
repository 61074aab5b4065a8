#include "queue.h"

size_t queue_size(const byte_queue *queue) {
    return queue->first.size + queue->own.size - queue->taken + queue->last.size;
}

static size_t take_from(lent_bytes *bytes, char *out, size_t room) {
    size_t size = bytes->size < room ? bytes->size : room;
    if (size > 0) {
        memcpy(out, bytes->data, size);
        *bytes = (lent_bytes){bytes->data + size, bytes->size - size};
    }
    return size;
}

size_t queue_take(byte_queue *queue, char *out, size_t room) {
    size_t size = take_from(&queue->first, out, room);
    proto_buffer *own = &queue->own;
    if (own->size > 0) {
        lent_bytes left = {own->data + queue->taken, own->size - queue->taken};
        size += take_from(&left, out + size, room - size);
        queue->taken = own->size - left.size;
        /* Waiting until half has gone keeps the moving in proportion to the bytes. */
        if (queue->taken >= left.size) {
            memmove(own->data, left.data, left.size);
            own->size = left.size;
            queue->taken = 0;
        }
    }
    return size + take_from(&queue->last, out + size, room - size);
}

const char *queue_whole(const byte_queue *queue) {
    size_t size = queue_size(queue);
    if (size == 0) {
        return "";
    }
    if (size == queue->first.size) {
        return queue->first.data;
    }
    return size == queue->own.size - queue->taken ? queue->own.data + queue->taken : NULL;
}
