/* The tensors of one body. A body may carry more than a model needs, so a tensor that cannot be
 * read as numbers is kept with its flaw, which is an error only if that tensor is wanted. */
#ifndef PROTO_TENSORS_TENSOR_SET_H
#define PROTO_TENSORS_TENSOR_SET_H

#include "heading.h"
#include "tensor.h"

#include "proto/base/buffer.h"

typedef struct {
    proto_tensor tensor;
    const char *flaw;       /* a whole message, or NULL */
    proto_buffer instances; /* holds the values of a tensor that came a row at a time */
} proto_candidate;

/* Set `count` to 0 to begin. */
typedef struct {
    size_t count;
    proto_candidate items[MAX_TENSORS];
    proto_heading heading; /* of the only item, in a body that names its columns */
} proto_tensor_set;

proto_candidate *proto_set_find(proto_tensor_set *set, const char *name);
/* NULL, with the fault set, if the set is full or has that name. */
proto_candidate *proto_set_add(proto_arena *arena, proto_tensor_set *set, const char *name);

bool proto_mark_flaw(proto_arena *arena, proto_candidate *candidate, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Reads any JSON value: nested lists of numbers or one number as a tensor, the rest as a flaw. */
bool proto_scan_candidate(proto_scanner *json, proto_candidate *candidate);
/* A declared shape is built an axis at a time, and then counted. */
bool proto_add_axis(proto_fault *fault, proto_tensor *declared, double length);
bool proto_count_values(proto_fault *fault, proto_tensor *declared);
/* Gives a tensor the shape that its sender declared, which must agree with its values. */
bool proto_scan_shape(proto_scanner *json, proto_tensor *declared);
bool proto_apply_shape(proto_fault *fault, const proto_tensor *declared, proto_tensor *tensor);

/* Lists the sound tensors, and gives the first flaw that matters. A tensor with a single axis is
 * one row or one column, as the other tensors or the model (which may be NULL) suggest. If neither
 * does, it is one row when `unbatched`. */
bool proto_set_list(proto_arena *arena, const proto_tensor_set *set, const qipf_info *info,
                    const qipf_model *model, bool unbatched, tensor_list *list, const char **flaw);

#endif
