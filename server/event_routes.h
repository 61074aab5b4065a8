/* The sink for KServe's and Seldon's payload loggers. */
#ifndef SERVER_EVENT_ROUTES_H
#define SERVER_EVENT_ROUTES_H

#include "exchange.h"

/* With no name in the path, the event names the model. */
route_handler route_event;

void events_write_metrics(proto_buffer *out, server *daemon, served_list models);

#endif
