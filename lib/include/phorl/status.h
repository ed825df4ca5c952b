/* How a call ends. The library never prints or exits: it returns a status and a message. */
#ifndef PHORL_STATUS_H
#define PHORL_STATUS_H

#ifdef __cplusplus
#define PHORL_API extern "C" __attribute__((visibility("default")))
#else
#define PHORL_API __attribute__((visibility("default")))
#endif

typedef enum phorl_status {
    PHORL_OK = 0,
    PHORL_FAILED = 1,    /* the job was sound but could not be done: memory, disk, divergence */
    PHORL_BAD_INPUT = 2, /* a file, setting or argument is wrong */
    PHORL_CANCELLED = 3  /* the progress callback asked to stop */
} phorl_status;

/* Filled in by a call that fails. Every function accepts NULL in its place. */
typedef struct phorl_error {
    phorl_status status;
    char message[1024];
} phorl_error;

/* Call once, before anything else. It turns off GSL's aborting error handler and OpenBLAS's own
 * threads, for the whole process. The library has no other global state. */
PHORL_API void phorl_init(void);

PHORL_API const char *phorl_version(void);

#endif
