#include "base/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char draft_name[] = ".phorl-draft", incoming_name[] = ".phorl-incoming";

static phorl_path waiting_place(const char *folder, const char *name)
{
    phorl_path incoming = phorl_path_in(folder, incoming_name);
    return phorl_path_in(incoming.text, name);
}

phorl_path phorl_bundle_find(const char *folder, const char *name)
{
    phorl_path waiting = waiting_place(folder, name);
    return access(waiting.text, F_OK) == 0 ? waiting : phorl_path_in(folder, name);
}

bool phorl_bundle_has(const char *folder, const char *name)
{
    phorl_path waiting = waiting_place(folder, name), placed = phorl_path_in(folder, name);
    struct stat file;
    return stat(waiting.text, &file) == 0 ? file.st_size > 0 : access(placed.text, F_OK) == 0;
}

static bool discard(int hidden, const char *name, const void *context)
{
    (void)context;
    return unlinkat(hidden, name, 0) == 0;
}

static bool put_in_place(int hidden, const char *name, const void *context)
{
    const phorl_bundle *bundle = context;
    struct stat file;
    if (fstatat(hidden, name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (file.st_size > 0)
        return renameat(hidden, name, bundle->lock, name) == 0;
    return (unlinkat(bundle->lock, name, 0) == 0 || errno == ENOENT) && discard(hidden, name, NULL);
}

/* Never follows a link, which could lead to somebody's other files. */
static bool empty_and_remove(const phorl_bundle *bundle, const char *name, phorl_visitor *take_out)
{
    int hidden = openat(bundle->lock, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (hidden < 0)
        return errno == ENOENT;
    return phorl_folder_visit(hidden, take_out, bundle) &&
           unlinkat(bundle->lock, name, AT_REMOVEDIR) == 0;
}

static phorl_status failure(const phorl_bundle *bundle, phorl_error *error)
{
    return PHORL_FAIL(error, "cannot write in %s: %s", bundle->folder, strerror(errno));
}

phorl_status phorl_bundle_begin(phorl_bundle *bundle, const char *folder, phorl_error *error)
{
    *bundle = (phorl_bundle){folder, phorl_path_in(folder, draft_name),
                             .is_new = access(folder, F_OK) != 0};
    phorl_make_parents(bundle->draft.text);
    if ((bundle->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return failure(bundle, error);
    /* Some network folders have no locks. */
    while (flock(bundle->lock, LOCK_EX) != 0 && errno == EINTR)
        continue;
    if (empty_and_remove(bundle, incoming_name, put_in_place) &&
        empty_and_remove(bundle, draft_name, discard) &&
        mkdirat(bundle->lock, draft_name, 0777) == 0)
        return PHORL_OK;
    return phorl_bundle_finish(bundle, failure(bundle, error), error);
}

static bool commit(const phorl_bundle *bundle)
{
    if (renameat(bundle->lock, draft_name, bundle->lock, incoming_name) != 0)
        return false;
    fsync(bundle->lock);
    bool placed = empty_and_remove(bundle, incoming_name, put_in_place);
    if (placed)
        fsync(bundle->lock);
    return placed;
}

phorl_status phorl_bundle_finish(phorl_bundle *bundle, phorl_status status, phorl_error *error)
{
    if (status == PHORL_OK && !commit(bundle))
        status = failure(bundle, error);
    if (status != PHORL_OK && empty_and_remove(bundle, draft_name, discard) && bundle->is_new)
        rmdir(bundle->folder);
    close(bundle->lock);
    return status;
}
