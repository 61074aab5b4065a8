/* Gives back memory that the daemon needed only for a while. */
#ifndef SERVER_RUNTIME_FOOTPRINT_H
#define SERVER_RUNTIME_FOOTPRINT_H

/* Left to itself, glibc keeps up to 64 MB of what large requests freed. */
void footprint_limit_heap(void);

/* Returns what malloc would keep of the memory that the calling thread has freed. */
void footprint_trim_heap(void);

#endif
