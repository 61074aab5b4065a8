/* The job that finds a request's model, and asks the upstream for what scoring needs. */
#include "breaker.h"
#include "state.h"

static bool take_name(relay *self, const char *name) {
    served_model *served = registry_find(self->daemon->registry, name);
    if (served && served->info) {
        self->served = served;
        self->name = served->name;
        return true;
    }
    served_release(served);
    self->name = recorder_events(self->daemon->recorder, name) ? name : NULL;
    return self->name != NULL;
}

/* With two names to choose from, a guess could score rows with another network's model. */
static void take_only_name(relay *self) {
    served_list models = registry_list(self->daemon->registry, &self->talk_arena);
    qipf_names recorded = recorder_names(self->daemon->recorder);
    if (models.count == 1 && models.items[0]->info) {
        take_name(self, models.items[0]->name);
    } else if (recorded.count == 1) {
        take_name(self, recorded.items[0]);
    }
    served_list_release(models);
}

void relay_choose_model(relay *self) {
    const char *name = self->talk.model;
    if (!name) {
        take_only_name(self);
    } else if (!take_name(self, name) && strrchr(name, '/')) {
        take_name(self, strrchr(name, '/') + 1);
    }
}

static void prepare_request(job *call) {
    errand *work = (errand *)call;
    relay *self = work->owner;
    const dialect *speaks = self->speaks;
    proto_edits edits;
    passage text = relay_passage(self, call->body, call->body_size, &call->arena, &edits);
    /* A length past the body's end leaves the JSON for the upstream to refuse. */
    text.header_length = self->request.header_length;
    if (text.header_length > call->body_size) {
        return;
    }
    if (speaks->read_request) {
        speaks->read_request(&self->talk, &text);
        if (!call->fault.status) {
            relay_choose_model(self);
        }
    }
    self->talk.resting = self->name && !breaker_allows_amending(self->name);
    if (self->name && speaks->amend) {
        speaks->amend(&self->talk, &text, self->served ? self->served->model : NULL);
    }
    if (!self->talk_fault.status) {
        relay_rewrite(&self->request, &text);
    }
    errand_deliver(work);
}

const route relay_request_route = {.method = "POST", .label = "proxy", .handle = prepare_request};
