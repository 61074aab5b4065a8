/* Some servers answer 500 or 404 when asked for an output that they lack. Such a request may have
 * been acted on, so it cannot be sent again. To keep that from failing every caller, the proxy
 * stops amending a model's requests for a while. Any thread may use this. */
#ifndef SERVER_PROXY_BREAKER_H
#define SERVER_PROXY_BREAKER_H

#include <stdbool.h>

bool breaker_allows_amending(const char *model);
/* How a request for the model fared. */
void breaker_report(const char *model, bool amended, bool failed);

#endif
