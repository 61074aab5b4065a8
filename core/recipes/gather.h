/* Reads a tile of rows, and has the model's recipe gather the evidence on them. */
#ifndef QIPF_GATHER_H
#define QIPF_GATHER_H

#include "evidence.h"

/* For tiles of at most `rows`, and fewer if the model is wide. False if memory ran out. */
bool qipf_buffers_for(const qipf_model *model, size_t rows, qipf_workspace *workspace,
                      qipf_buffers *buffers);

/* `rows` are checked, and at most buffers->tile_rows. `skips` is NULL or has an entry per row. */
void qipf_gather(const qipf_model *model, const qipf_network_rows *rows, const qipf_skips *skips,
                 const qipf_buffers *buffers, qipf_evidence *evidence);

#endif
