/* Raising and passing on failures. */
#ifndef PHORL_BASE_ERROR_H
#define PHORL_BASE_ERROR_H

#include "phorl/status.h"

#define PHORL_PRINTF(string, first) __attribute__((format(printf, string, first)))

void phorl_error_set(phorl_error *error, phorl_status status, const char *format, ...)
    PHORL_PRINTF(3, 4);

/* Puts the place, such as "plant.yaml:3:7: ", in front of the message. */
void phorl_error_prefix(phorl_error *error, const char *format, ...) PHORL_PRINTF(2, 3);

/* These are macros so that the compiler and the analyser see which status comes back. */
#define PHORL_FAIL(error, ...) (phorl_error_set(error, PHORL_FAILED, __VA_ARGS__), PHORL_FAILED)
#define PHORL_REFUSE(error, ...)                                                                   \
    (phorl_error_set(error, PHORL_BAD_INPUT, __VA_ARGS__), PHORL_BAD_INPUT)
#define PHORL_OUT_OF_MEMORY(error) PHORL_FAIL(error, "out of memory")

#define PHORL_TRY(call)                                                                            \
    do {                                                                                           \
        phorl_status tried_ = (call);                                                              \
        if (tried_ != PHORL_OK)                                                                    \
            return tried_;                                                                         \
    } while (0)

#endif
