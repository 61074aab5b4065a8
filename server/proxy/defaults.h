/* The outputs that the upstream gives a request that lists none. MLServer gives only some, and to
 * ask it for one more, the others must be listed too; so they are learnt from a reply. Any thread
 * may use this. A `key` stands for the upstream's model and the revision of ours. */
#ifndef SERVER_PROXY_DEFAULTS_H
#define SERVER_PROXY_DEFAULTS_H

#include "proto/base/arena.h"

/* No names means that there is no need to list them. */
void defaults_learn(uint64_t key, qipf_names names);
/* A copy in the arena. Empty if they are not to be listed. */
qipf_names defaults_recall(uint64_t key, proto_arena *arena);

#endif
