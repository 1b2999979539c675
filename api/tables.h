/* The one list of ops, rewrites and backends. */
#ifndef TENON_API_TABLES_H
#define TENON_API_TABLES_H

#include "runtime/backend/registry.h"
#include "runtime/op/catalog.h"

extern const tn_catalog tn_builtin_catalog;
extern const tn_backends tn_builtin_backends;

#endif
