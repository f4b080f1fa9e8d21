#include "qrt/qrt.h"

const char *qrt_version(void)
{
    return QRT_VERSION;
}
