/* A model keeps its whole file so that it can be saved. A program that only scores can give most of
 * that memory back, since the field holds a smaller copy of the centres. */
#ifndef QIPF_SHED_H
#define QIPF_SHED_H

#include "model.h"

/* Call this once, on a loaded model that no other thread has yet. It then scores as before, but has
 * no stored centres and must not be saved or prepared again. It keeps their `outline` instead. */
qipf_status qipf_model_shed(qipf_model *model, qipf_error *error);

#endif
