/* A tensor without its values, as replies and metadata list it. */
#ifndef PROTO_OIP_DESCRIPTION_H
#define PROTO_OIP_DESCRIPTION_H

#include "proto/json/writer.h"

typedef struct {
    const char *name;
    const char *datatype;
    size_t axes;
    int64_t shape[3]; /* −1 is any length */
} proto_oip_description;

/* As a JSON object that lacks its closing brace. */
void proto_oip_write_description(proto_buffer *out, const proto_oip_description *tensor);

#endif
