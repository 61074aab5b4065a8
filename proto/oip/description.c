#include "description.h"

void proto_oip_write_description(proto_buffer *out, const proto_oip_description *tensor) {
    proto_write_member(out, "{\"name\":", tensor->name);
    proto_write_text(out, ",\"datatype\":\"");
    proto_write_text(out, tensor->datatype);
    proto_write_text(out, "\",\"shape\":[");
    for (size_t axis = 0; axis < tensor->axes; axis++) {
        proto_write(out, ",", axis > 0);
        proto_write_integer(out, tensor->shape[axis]);
    }
    proto_write_text(out, "]");
}
