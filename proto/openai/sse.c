#include "sse.h"

typedef struct {
    const char *start;
    const char *data; /* after `data:` and one space; NULL on any other line */
    const char *end;
    const char *next; /* after LF, CR or CRLF */
} line;

static line line_at(const char *start, const char *limit) {
    static const char field[] = "data:";
    const char *end = start;
    while (end < limit && *end != '\n' && *end != '\r') {
        end++;
    }
    const char *data = NULL;
    if ((size_t)(end - start) >= strlen(field) && memcmp(start, field, strlen(field)) == 0) {
        data = start + strlen(field);
        data += data < end && *data == ' ';
    }
    bool crlf = limit - end > 1 && end[0] == '\r' && end[1] == '\n';
    return (line){start, data, end, end + (end < limit) + crlf};
}

bool sse_next_event(proto_scanner *stream, sse_event *event) {
    proto_buffer data = {.arena = stream->arena};
    const char *start = stream->at;
    for (bool begun = false; stream->at < stream->end;) {
        line each = line_at(stream->at, stream->end);
        stream->at = each.next;
        if (each.data && each.data < each.end) {
            proto_write(&data, " ", data.size > 0);
            proto_write(&data, each.data, (size_t)(each.end - each.data));
        } else if (each.start == each.end && begun) {
            break;
        }
        begun |= each.start < each.end;
    }
    *event = (sse_event){data.size > 0, proto_scan(data.data, data.size, stream->arena),
                         proto_edits_in(stream->arena), start, stream->at};
    event->data.max_depth = stream->max_depth;
    return stream->at > start && proto_scan_ok(stream);
}

/* The first line of data takes it all. */
void sse_pass_edits(const sse_event *event, proto_edits *stream_edits) {
    bool first = true;
    for (const char *at = event->start; proto_edits_any(&event->edits) && at < event->end;) {
        line each = line_at(at, event->end);
        at = each.next;
        if (each.data && first) {
            proto_edits_apply(&event->edits, event->data.start, event->data.end,
                              proto_edit_range(stream_edits, each.data, each.end));
            first = false;
        } else if (each.data) {
            proto_edit_range(stream_edits, each.start, each.next);
        }
    }
}
