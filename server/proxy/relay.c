/* No dialect is known yet, so no request is claimed and everything streams through. */
#include "relay.h"

struct relay {
    relay_message message;
};

relay *relay_claim(server *daemon, const char *method, const char *path, const relay_port *port,
                   void *mover) {
    (void)daemon, (void)method, (void)path, (void)port, (void)mover;
    return NULL;
}

bool relay_hold_request(relay *self, const char *bytes, size_t size) {
    (void)self, (void)bytes, (void)size;
    return false;
}

bool relay_end_request(relay *self) {
    (void)self;
    return true;
}

const relay_message *relay_request(const relay *self) {
    return &self->message;
}

relay_plan relay_begin_reply(relay *self, unsigned status) {
    (void)self, (void)status;
    return RELAY_PASS;
}

bool relay_hold_reply(relay *self, const char *bytes, size_t size) {
    return relay_hold_request(self, bytes, size);
}

void relay_filter(relay *self, const char *bytes, size_t size) {
    (void)self, (void)bytes, (void)size;
}

bool relay_end_reply(relay *self) {
    return relay_end_request(self);
}

const relay_message *relay_reply(relay *self) {
    return &self->message;
}

void relay_close(relay *self) {
    (void)self;
}
