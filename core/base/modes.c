#include "core/base/modes.h"

#include <fenv.h>
#include <locale.h>

static _Thread_local thread_modes current;
static _Thread_local locale_t host_locale;
static _Thread_local fenv_t host_arithmetic;

thread_modes modes_switch(thread_modes wanted)
{
    const thread_modes before = current;
    if (wanted == before)
        return before;
    current = wanted;
    if (wanted == OWN_MODES) {
        /* The C library has one static object for "C", so this neither allocates nor fails. */
        host_locale = uselocale(newlocale(LC_ALL_MASK, "C", NULL));
        fegetenv(&host_arithmetic);
        fesetenv(FE_DFL_ENV);
    } else {
        uselocale(host_locale);
        fesetenv(&host_arithmetic);
    }
    return before;
}
