/* Asks an OpenAI-style server for more log-probabilities than its caller did, and takes them out of
 * the reply again. */
#ifndef PROTO_OPENAI_LOGPROBS_H
#define PROTO_OPENAI_LOGPROBS_H

#include "proto/json/splice.h"

typedef enum {
    OPENAI_WANTS_ALL,   /* the request was left as it was */
    OPENAI_WANTS_NONE,  /* no log-probabilities */
    OPENAI_WANTS_USUAL, /* `logprobs` with no `top_logprobs`: as many as the server likes */
    OPENAI_WANTS_SOME   /* `alternatives` for each token */
} openai_wants;

/* What the caller itself asked for. */
typedef struct {
    bool chat; /* else a legacy completion */
    openai_wants wants;
    size_t alternatives;
} openai_wish;

/* Makes the request ask for `needed` alternatives a token, unless it does, or servers would refuse
 * it or answer it differently. */
openai_wish openai_ask(proto_entries *request, bool chat, size_t needed, proto_edits *edits);

/* Cuts the `logprobs` of one choice down to the wish. */
void openai_take_back(const openai_wish *wish, proto_entries *choice, proto_edits *edits);

#endif
