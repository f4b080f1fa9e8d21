/* The report of `qrt devices` and qrt_devices. */
#ifndef QRT_JOBS_REPORT_DEVICES_H
#define QRT_JOBS_REPORT_DEVICES_H

#include "core/base/report.h"
#include "core/runtime/devices/registry.h"

const char *device_kind_name(qrt_device_kind kind);

json_t *devices_report(arena *a, const device_list *list);

#endif
