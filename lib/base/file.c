#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_ENDING ".phorl-part"

phorl_path phorl_path_in(const char *folder, const char *name)
{
    phorl_path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name);
    return joined;
}

void phorl_make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

bool phorl_folder_visit(int folder, phorl_visitor *visit, const void *context)
{
    DIR *entries = folder >= 0 ? fdopendir(folder) : NULL;
    bool going = entries != NULL;
    for (const struct dirent *entry; going && (entry = readdir(entries));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            going = visit(folder, entry->d_name, context);
    if (entries)
        closedir(entries);
    else if (folder >= 0)
        close(folder);
    return going;
}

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

/* Its writer holds a lock on a draft. */
static bool remove_if_abandoned(int folder, const char *name, const void *final_name)
{
    size_t length = strlen(final_name);
    if (strncmp(name, final_name, length) != 0 ||
        fnmatch(".*-*" DRAFT_ENDING, name + length, 0) != 0)
        return true;
    int file = openat(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return true;
    if (flock(file, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
    close(file);
    return true;
}

static int open_parent(const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s.", (int)(basename(path) - path), path);
    return open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Makes a new name outlast a loss of power, where the file system can. */
static void sync_parent(const char *path)
{
    int parent = open_parent(path);
    if (parent >= 0) {
        fsync(parent);
        close(parent);
    }
}

phorl_status phorl_draft_open(phorl_draft *draft, const char *path, phorl_error *error)
{
    *draft = (phorl_draft){.path = path};
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return PHORL_REFUSE(error, "cannot write %s: it is not a regular file", path);
    int length = snprintf(draft->temporary, sizeof draft->temporary, "%s.%d-%x" DRAFT_ENDING, path,
                          (int)getpid(), (unsigned)(uintptr_t)draft);
    if (length >= (int)sizeof draft->temporary)
        return PHORL_REFUSE(error, "the path %.200s... is too long", path);
    phorl_make_parents(draft->temporary);
    phorl_folder_visit(open_parent(path), remove_if_abandoned, basename(path));
    draft->stream = fopen(draft->temporary, "wbx");
    if (!draft->stream)
        return PHORL_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    flock(fileno(draft->stream), LOCK_EX | LOCK_NB);
    return PHORL_OK;
}

phorl_status phorl_draft_finish(phorl_draft *draft, phorl_status status, phorl_error *error)
{
    bool written = status == PHORL_OK && fflush(draft->stream) == 0 && !ferror(draft->stream) &&
                   fsync(fileno(draft->stream)) == 0;
    written = fclose(draft->stream) == 0 && written;
    if (written && rename(draft->temporary, draft->path) == 0) {
        sync_parent(draft->path);
        return PHORL_OK;
    }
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
