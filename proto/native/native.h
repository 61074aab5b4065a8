/* qipf's own JSON requests and replies. Failures go to the arena's fault. */
#ifndef PROTO_NATIVE_H
#define PROTO_NATIVE_H

#include "proto/json/number.h"
#include "proto/json/scanner.h"
#include "proto/json/writer.h"
#include "proto/request.h"

/* What the model does not read is skipped. With no `info`, everything is read. */
bool proto_native_decode(proto_scanner *json, const qipf_info *info, proto_request *request);
/* The body of a stream request, which has `values` in place of the arrays. */
bool proto_native_decode_samples(proto_scanner *json, proto_request *request);

/* One JSON object with no newline: those of `fields` that the result has, with its id, neighbours
 * and tokens' results if there are any, or the row's error. */
void proto_native_write_result(proto_buffer *out, const qipf_batch *results, size_t row,
                               qipf_field_set fields);
/* The member `"neighbours":[…]` of that object. */
void proto_native_write_neighbours(proto_buffer *out, const qipf_batch *results, size_t row);
/* The list of those objects. */
void proto_native_write_results(proto_buffer *out, const proto_answer *answer);
void proto_native_write_answer(proto_buffer *out, const proto_answer *answer);
/* `{"error": "…"}` */
void proto_native_write_error(proto_buffer *out, const char *message);

/* A neighbour's label by name, or else as a number, which goes to `number`; "" if it has none. */
enum { PROTO_LABEL_ROOM = PROTO_NUMBER_ROOM + 1 };
const char *proto_label_text(const qipf_neighbour *neighbour, char number[PROTO_LABEL_ROOM]);

#endif
