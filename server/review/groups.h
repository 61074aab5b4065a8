/* Groups rows by likeness, so that one new kind of traffic shows as one group. */
#ifndef SERVER_REVIEW_GROUPS_H
#define SERVER_REVIEW_GROUPS_H

#include "proto/base/arena.h"

/* Average linkage: the two closest groups are joined for as long as their rows are clearly nearer
 * to each other than two rows of the reference, whose mean squared distance is `spread`. So nobody
 * has to say how many groups there are, and a line of stray rows cannot chain two groups together.
 *
 * Sets `leaders[i]` to the first point of i's group, and overwrites `points`. Time grows with the
 * square of `count`, and memory with `count`. False if memory ran out. */
bool groups_find(proto_arena *arena, float *points, size_t count, size_t dimension, double spread,
                 size_t *leaders);

#endif
