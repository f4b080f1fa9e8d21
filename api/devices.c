#include "api/call.h"
#include "api/result.h"
#include "jobs/report/parts.h"

static qrt_status list_devices(call *c, void *context, qrt_error *error)
{
    (void)context;
    device_list list = {0};
    TRY(devices_list(c->arena, &list, error));
    result_of_report(devices_report(c->arena, &list), &c->result);
    return QRT_OK;
}

qrt_status qrt_devices(qrt_result **report, qrt_error *error)
{
    return call_run(&(call){.name = __func__}, list_devices, NULL, report, error);
}
