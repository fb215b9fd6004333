/* What the extension needs of the library beyond strop.h. These are C functions, so that a wheel's
 * library can export them. They are in no other library, and promise nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "strop/strop.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): this is C. */

/* As tools::KeepFile. */
STROP_API void strop_private_keep_file(strop_options* options);

/* Calls `take` with each name of tools::RuinedOutputs. False if memory ran out. */
STROP_API bool strop_private_ruined_outputs(const char* conversion_report,
                                            bool (*take)(const char* name, size_t size, void* user),
                                            void* user);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif
