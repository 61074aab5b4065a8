/* Passes server-sent events on one by one, and holds back those that are to carry the score. */
#include "relay.h"
#include "state.h"

static void emit(const relay *self, const char *bytes, size_t size) {
    if (size > 0) {
        self->port->emit(self->mover, bytes, size);
    }
}

static void emit_held(relay *self) {
    emit(self, self->reply.held.data, self->reply.held.size);
    self->reply.held.size = self->events.whole = 0;
}

static void give_up(relay *self, const char *bytes, size_t size) {
    emit_held(self);
    emit(self, bytes, size);
    self->events.given_up = true;
}

/* Reads the event that ends what is held, and edits it there. */
static event_fate take_event(relay *self) {
    proto_buffer *held = &self->reply.held;
    size_t start = self->events.whole;
    proto_fault fault = {0};
    proto_arena scratch = {.fault = &fault, .budget = &self->daemon->budget};
    proto_edits edits;
    passage text = relay_passage(self, held->data + start, held->size - start, &scratch, &edits);
    text.streamed = true;
    event_fate fate = self->speaks->read_event(&self->talk, &text);
    proto_buffer edited = {.arena = &scratch};
    if (proto_edits_any(&edits) &&
        proto_edits_apply(&edits, held->data + start, held->data + held->size, &edited) &&
        (edited.size <= held->size - start || proto_reserve(held, edited.size))) {
        memcpy(held->data + start, edited.data, edited.size);
        held->size = start + edited.size;
    }
    if (fault.status || self->talk_fault.status) {
        relay_note(&self->trouble, UNSCORED_UNREADABLE, fault.status ? &fault : &self->talk_fault);
    }
    proto_arena_clear(&scratch, NULL);
    self->events.whole = held->size;
    return self->trouble.failed ? EVENT_PASSES : fate;
}

static void route_event(relay *self) {
    proto_buffer *held = &self->reply.held;
    size_t start = self->events.whole;
    event_fate fate = take_event(self);
    self->events.last_is_held = fate == EVENT_HELD;
    if (fate == EVENT_PASSES) {
        emit_held(self);
    } else if (fate == EVENT_OVERTAKES) {
        emit(self, held->data + start, held->size - start);
        held->size = self->events.whole = start;
    }
}

/* How many of these bytes belong to the event that is under way. A blank line ends it, and a line
 * ends with CR, LF or both. */
static size_t measure_event(relay *self, const char *bytes, size_t size, bool *ended) {
    for (size_t i = 0; i < size; i++) {
        bool is_cr = bytes[i] == '\r';
        bool ends_line = is_cr || (bytes[i] == '\n' && !self->events.after_cr);
        *ended = ends_line && !self->events.mid_line;
        self->events.mid_line = !is_cr && bytes[i] != '\n';
        self->events.after_cr = is_cr;
        if (*ended && is_cr && i + 1 < size && bytes[i + 1] == '\n') {
            self->events.after_cr = false;
            return i + 2;
        }
        if (*ended) {
            return i + 1;
        }
    }
    return size;
}

void relay_filter(relay *self, const char *bytes, size_t size) {
    proto_buffer *held = &self->reply.held;
    while (size > 0 && !self->events.given_up) {
        /* The CR that ended the last event may have come without its LF. */
        bool completes_last =
            self->events.after_cr && *bytes == '\n' && held->size == self->events.whole;
        bool ended = false;
        size_t length = measure_event(self, bytes, completes_last ? 1 : size, &ended);
        if (completes_last && !self->events.last_is_held) {
            emit(self, bytes, length);
        } else if (!relay_hold(self, held, bytes, length)) {
            break;
        } else if (completes_last) {
            self->events.whole = held->size;
        } else if (ended) {
            route_event(self);
        }
        bytes += length;
        size -= length;
    }
    if (size > 0) {
        give_up(self, bytes, size);
    }
}

void relay_end_events(relay *self) {
    if (self->reply.held.size > self->events.whole) {
        take_event(self);
    }
}
