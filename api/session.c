/* Opening a session. Its other calls, and the requests', are core/runtime's. */
#include "jobs/options/session.h"
#include "api/call.h"

typedef struct opening {
    const char *path;
    qrt_session **session;
} opening;

static qrt_status open_session(call *c, void *context, qrt_error *error)
{
    const opening *o = context;
    if (!o->path || !*o->path || !o->session)
        return FAIL(error, QRT_INVALID, "%s needs a path, and a pointer to set to the session",
                    c->name);
    const session_options options = session_options_from(&c->args);
    return session_open(o->path, &options, o->session, error);
}

qrt_status qrt_session_open(const char *path, const char *const *options, qrt_session **session,
                            qrt_error *error)
{
    if (session)
        *session = NULL;
    call c = {__func__, GROUPS(&device_group, &stream_group, &request_group), .options = options};
    return call_run(&c, open_session, &(opening){path, session}, NULL, error);
}
