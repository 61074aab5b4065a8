/* What the table of routes points to, by the file that has it. */
#ifndef SERVER_ROUTES_HANDLERS_H
#define SERVER_ROUTES_HANDLERS_H

#include "server/pipeline/job.h"

#include "proto/oip/oip.h"

/* native.c */
extern const protocol native_protocol, stream_protocol;
route_handler route_delete, route_models, route_model, route_live, route_ready;
/* A model's description and state, as an object that lacks its closing brace. */
void open_model_object(proto_buffer *out, const served_model *served);

/* oip.c */
extern const protocol oip_protocol;
route_handler oip_server_metadata, oip_model_metadata, oip_model_ready;
route_handler oip_repository_index, oip_repository_load, oip_repository_unload;
/* As job_model, but also a 404 if the job's `detail` is another version than the model's. */
const qipf_info *oip_model_at_version(job *call);
proto_oip_index_entry oip_index_entry(const served_model *served);

/* labels.c */
route_handler route_labels;
/* False, with the fault set, unless the job's model has a record to join labels to. */
bool takes_labels(job *call);
/* As labeller_store, for a job that `takes_labels`. */
bool store_labels(job *call, proto_labels labels, size_t *matched);

/* review.c */
route_handler route_review_page, route_review, route_labels_table;

/* events.c */
extern const protocol event_protocol;

/* metrics.c and status.c */
route_handler route_metrics, route_status, route_status_page;

#endif
