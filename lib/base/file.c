#include "base/file.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

phorl_status phorl_file_read(const char *path, size_t limit, phorl_arena *arena, char **text,
                             size_t *size, phorl_error *error)
{
    /* Pages that the file does not fill are never touched, and pipes work too. */
    *text = PHORL_NEW(arena, char, limit + 1);
    PHORL_CHECK_MEMORY(arena, error);
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return PHORL_REFUSE(error, "cannot read %s: %s", path, strerror(errno));
    *size = fread(*text, 1, limit + 1, stream);
    int cause = ferror(stream) ? errno : 0;
    fclose(stream);
    if (cause)
        return PHORL_REFUSE(error, "cannot read %s: %s", path, strerror(cause));
    if (*size > limit)
        return PHORL_REFUSE(error, "%s is larger than the limit of %zu bytes", path, limit);
    return PHORL_OK;
}

/* A failure here shows when the file is opened. */
static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

phorl_status phorl_draft_open(phorl_draft *draft, const char *path, phorl_error *error)
{
    *draft = (phorl_draft){.path = path};
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return PHORL_REFUSE(error, "cannot write %s: it is not a regular file", path);
    int length = snprintf(draft->temporary, sizeof draft->temporary, "%s.%d-%x.part", path,
                          (int)getpid(), (unsigned)(uintptr_t)draft);
    if (length >= (int)sizeof draft->temporary)
        return PHORL_REFUSE(error, "the path %.200s... is too long", path);
    make_parents(draft->temporary);
    draft->stream = fopen(draft->temporary, "wbx");
    if (!draft->stream)
        return PHORL_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    return PHORL_OK;
}

phorl_status phorl_draft_finish(phorl_draft *draft, phorl_status status, phorl_error *error)
{
    bool written = status == PHORL_OK && fflush(draft->stream) == 0 && !ferror(draft->stream) &&
                   fsync(fileno(draft->stream)) == 0;
    written = fclose(draft->stream) == 0 && written;
    if (written && rename(draft->temporary, draft->path) == 0)
        return PHORL_OK;
    if (status == PHORL_OK)
        status = PHORL_FAIL(error, "cannot write %s: %s", draft->path, strerror(errno));
    unlink(draft->temporary);
    return status;
}

phorl_status phorl_file_write(const char *path, const void *bytes, size_t size, phorl_error *error)
{
    phorl_draft draft;
    PHORL_TRY(phorl_draft_open(&draft, path, error));
    fwrite(bytes, 1, size, draft.stream);
    return phorl_draft_finish(&draft, PHORL_OK, error);
}
