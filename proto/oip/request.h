/* What a request means, whether it came as JSON or as protobuf. Failures go to the arena's fault.
 */
#ifndef PROTO_OIP_REQUEST_H
#define PROTO_OIP_REQUEST_H

#include "oip.h"
#include "tensors.h"

void proto_oip_begin_selection(proto_oip_selection *selection);
/* Refuses a name that the request's model does not give. */
bool proto_oip_select_output(proto_arena *arena, proto_request *request,
                             proto_oip_selection *selection, const char *name, proto_oip_form form);

/* Reads the value of one of the request's parameters, or skips it. */
void proto_oip_scan_parameter(proto_scanner *json, const char *key, proto_request *request,
                              proto_oip_selection *selection);
/* These refuse a parameter that it would be wrong to ignore. */
bool proto_oip_check_output_parameter(proto_fault *fault, const char *key);
bool proto_oip_check_repository_parameter(proto_fault *fault, const char *key);

/* Gives the request its tensors and ids, once all of it has been read. */
bool proto_oip_finish_request(proto_arena *arena, proto_tensor_set *inputs,
                              const proto_oip_ids *ids, const proto_oip_selection *selection,
                              const qipf_info *info, proto_request *request);

#endif
