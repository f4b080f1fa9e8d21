#include "api/call.h"

#include "api/result.h"
#include "core/base/order.h"

#include <string.h>

typedef struct entry {
    call *call;
    call_body body;
    void *context;
} entry;

static qrt_status enter(void *context, qrt_error *error)
{
    const entry *e = context;
    call *c = e->call;
    const qrt_hooks *given = c->given_hooks;
    if (given && (given->size < offsetof(qrt_hooks, progress) || given->size % sizeof(void *)))
        return FAIL(error, QRT_INVALID, "the size of the hooks must be sizeof(qrt_hooks)");
    if (given)
        memcpy(&c->hooks, given, least_size(given->size, sizeof c->hooks));
    c->arena = arena_create(NULL);
    c->args = (arguments){.arena = c->arena, .command = c->name};
    if (c->groups)
        TRY(arguments_add_pairs(&c->args, c->groups, c->options, error));
    return e->body(c, e->context, error);
}

qrt_status call_run(call *c, call_body body, void *context, qrt_result **result, qrt_error *error)
{
    qrt_error failure = {""};
    const qrt_status status = guarded(enter, &(entry){c, body, context}, &failure);
    arena_destroy(c->arena);
    if (status != QRT_OK && error)
        *error = message_spelled(failure.message, spell_as_key);
    const bool given_out = result && (status == QRT_OK || result_is_report(c->result));
    if (result)
        *result = given_out ? c->result : NULL;
    if (!given_out)
        qrt_result_release(c->result);
    return status;
}
