#include "phorl/status.h"

#include <cblas.h>
#include <gsl/gsl_errno.h>

void phorl_init(void)
{
    gsl_set_error_handler_off();
    openblas_set_num_threads(1);
}

const char *phorl_version(void)
{
    return PHORL_VERSION;
}
