#include "data/excerpt.h"

#include <jansson.h>
#include <stdio.h>

bool phorl_is_utf8(const char *text)
{
    json_t *string = json_string(text);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

void phorl_copy_printable(char *copy, size_t size, const char *text)
{
    snprintf(copy, size, "%s", text);
    bool valid = phorl_is_utf8(copy);
    for (unsigned char *at = (unsigned char *)copy; *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at > 0x7f && !valid))
            *at = '?';
}
